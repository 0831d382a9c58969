"""Fills an attempt's folder with what its command needs, and a record of the command itself."""

import shlex
from pathlib import Path

from runner.core.launcher import Command

COMMAND_FILE = "command"


def stage(command: Command, folder: Path, cwd: Path) -> None:
    """Raises OSError if the disk refuses, and ValueError if the command makes no sense."""
    if not command.argv:
        raise ValueError("the command is empty")
    for name, text in {**command.files, COMMAND_FILE: _shell_line(command, cwd)}.items():
        _place(folder, name).write_text(text, encoding="utf-8", errors="surrogateescape")
    for name, target in command.links.items():
        _place(folder, name).symlink_to(target)


def _shell_line(command: Command, cwd: Path) -> str:
    variables = [f"{name}={value}" for name, value in command.env.items()]
    words = ["env", *variables, *command.argv] if variables else command.argv
    return f"cd {shlex.quote(str(cwd))} && {shlex.join(words)}\n"


def _place(folder: Path, name: str) -> Path:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise ValueError(f"{name} lies outside the attempt's folder")
    path = folder / name
    if path.parent != folder:
        path.parent.mkdir(parents=True, exist_ok=True)
    return path
