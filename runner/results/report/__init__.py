"""Stored runs as a page to look at, or as Markdown. Both show the same `Contents`."""
