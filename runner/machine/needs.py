"""Checks a launcher's needs against this machine."""

import shutil
from pathlib import Path

from runner.core.launcher import Need


def unmet(need: Need) -> str | None:
    """What is wrong, or None if the need is met."""
    path = Path(need.name)
    if need.kind == "program" and not shutil.which(need.name):
        missing = "is not executable" if path.is_file() else "is missing"
        problem = missing if "/" in need.name else "is not on PATH"
    elif need.kind == "file" and not path.exists():
        problem = "is missing"
    elif need.kind == "folder" and not path.is_dir():
        problem = "is not a folder"
    else:
        return None
    return f"{need.name} {problem}" + (f": {need.purpose}" if need.purpose else "")
