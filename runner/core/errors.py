"""Errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class RunnerError(Exception):
    """A problem with a command, a config or a job. The message names the cause and the cure."""


class SettingError(RunnerError):
    """A problem with one key. Whoever knows where the key was set fills in `origin`."""

    def __init__(self, key: str, problem: str, cure: str = "", origin: str = "") -> None:
        super().__init__(key, problem, cure, origin)
        self.key, self.problem, self.cure, self.origin = key, problem, cure, origin

    def __str__(self) -> str:
        where = f" ({self.origin})" if self.origin else ""
        return f"{self.key} {self.problem}{where}. {self.cure}".rstrip()


def suggest(word: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence that offers the nearest of the known names, or else all of them."""
    names = {name.lower(): name for name in known}
    if nearest := get_close_matches(word.lower(), names, n=1):
        return f"Did you mean {prefix}{names[nearest[0]]}?"
    return f"Choose from: {', '.join(names.values())}." if names else ""
