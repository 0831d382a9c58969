"""A report as one page with charts."""
