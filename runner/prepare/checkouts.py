"""Makes the checkout that a job's source names, and runs its build, once."""

import fcntl
import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from runner.core.errors import RunnerError
from runner.core.files import write_json
from runner.core.job import Source
from runner.core.launcher import Command
from runner.machine import git

_REQUIREMENTS = re.compile(
    r"(^|/)((requirements|constraints)[^/]*\.(txt|in)|requirements/[^/]+|environment\.ya?ml"
    r"|pyproject\.toml|setup\.(py|cfg)|[^/]+\.lock|pylock[^/]*\.toml|package-lock\.json|go\.sum)$"
)


@dataclass(frozen=True)
class Contents:
    """What was found in a source's folder."""

    missing: tuple[str, ...] = ()
    requirements: dict[str, str] = field(default_factory=dict)


def make(source: Source, build: Callable[[], bool]) -> Contents:
    """`build` returns whether it succeeded. A checkout is kept only if all went well."""
    folder, missing = Path(source.folder), list[str]()
    if source.folder == source.top:
        return Contents((), _requirements(folder))
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Beside it, since a build may record the folder's path, and so must run in its final place.
    record = folder.with_suffix(".json")
    with folder.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _is_clean(folder, record):
            record.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            missing += git.check_out(source.top, source.commit, folder)
            _copy_edits(source)
            Path(folder, Path(source.home).relative_to(source.top)).mkdir(
                parents=True, exist_ok=True
            )
            if build() and not missing:
                write_json(record, _state(folder))
    return Contents(tuple(missing), _requirements(folder))


def absent_scripts(source: Source, command: Command) -> list[str]:
    """The Python files that a command names, and that only the working tree has."""
    if not (command.cwd and Path(command.cwd).is_relative_to(source.folder)):
        return []
    home = source.top / Path(command.cwd).relative_to(source.folder)
    scripts = (word for word in command.argv if word.endswith(".py"))
    return [
        name
        for name in scripts
        if os.path.exists(home / name) and not os.path.exists(Path(command.cwd, name))  # noqa: PTH110
    ]


def working_tree_sha256(top: str) -> str:
    """Of its commit and the edits to tracked files. A program may well leave other files there."""
    state = git.run(top, "rev-parse", "HEAD") + git.run(top, "diff-index", "--binary", "HEAD")
    return hashlib.sha256(state.encode(errors="replace")).hexdigest()


def _is_clean(folder: Path, record: Path) -> bool:
    """Whether it is whole, and no earlier job has changed a tracked file in it."""
    try:
        return bool(json.loads(record.read_bytes()) == _state(folder))
    except (OSError, ValueError, RunnerError):
        return False


def _state(folder: Path) -> dict[str, int | None]:
    changed = {name: folder / name for name in git.changed_files(folder, untracked=False)}
    return {
        name: path.stat().st_mtime_ns if path.exists() else None for name, path in changed.items()
    }


def _copy_edits(source: Source) -> None:
    for name in source.edits:
        theirs, ours = Path(source.top, name), Path(source.folder, name)
        if ours.is_dir() and not ours.is_symlink():
            shutil.rmtree(ours)
        ours.unlink(missing_ok=True)
        if theirs.is_dir() and not theirs.is_symlink():
            shutil.copytree(theirs, ours, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        elif theirs.exists() or theirs.is_symlink():
            ours.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(theirs, ours, follow_symlinks=False)


def _requirements(folder: Path) -> dict[str, str]:
    found = {name: folder / name for name in git.files(folder) if _REQUIREMENTS.search(name)}
    return {
        name: hashlib.sha256(path.read_bytes()).hexdigest()[:12]
        for name, path in found.items()
        if path.is_file()
    }
