"""Stored runs, and the tables and files derived from them."""
