"""Which attempt runs next."""
