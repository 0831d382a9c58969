"""The task of timing a user's own function. Its worker needs the standard library only."""
