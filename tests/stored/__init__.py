"""Runs as each release stored them. Every later one must open them, so never edit or remake one."""

from pathlib import Path

STORED = Path(__file__).parent
