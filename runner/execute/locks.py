"""Device locks: one `flock` file per device, with the name of its holder inside."""

import fcntl
import json
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from runner.core.files import user_path

HELD_VARIABLE = "RUNNER_LOCKS_HELD"
"""The lock files that are held on a job's behalf, as JSON. A run inside it needn't take them."""

# Not $TMPDIR, which differs between users on a Mac and between jobs under Slurm.
_DEFAULT_FOLDER = Path("/tmp/runner-locks")
_LONGEST_HOLDER = 500


def lock_file(device: str) -> str:
    chosen = os.environ.get("RUNNER_LOCK_DIR")
    folder = user_path(chosen) if chosen else _DEFAULT_FOLDER
    return str(folder.resolve() / f"{quote(device, safe='')}.lock")


def inherited() -> list[str]:
    """The lock files held by the runs that this one is nested in."""
    with suppress(ValueError, TypeError):
        return [str(path) for path in json.loads(os.environ.get(HELD_VARIABLE, "[]"))]
    return []


class Locks:
    """The locks that this process holds. The kernel frees them when it ends, however it ends."""

    def __init__(self) -> None:
        self._held: dict[str, int] = {}

    def take(self, paths: Collection[str], holder: str) -> tuple[str, str] | None:
        """Tries to hold exactly these. Returns the first that is busy, and who holds it."""
        self._release([path for path in self._held if path not in paths])
        for path in sorted(paths):
            if path not in self._held and (other := self._try(path)):
                # Runs can't deadlock as long as none holds a later lock than the one it awaits.
                self._release([held for held in self._held if held > path])
                return path, other
            with suppress(OSError):  # On a full disk the lock still works, without a name.
                os.ftruncate(self._held[path], 0)
                os.pwrite(self._held[path], holder.encode(errors="replace"), 0)
        return None

    def _try(self, path: str) -> str | None:
        """Takes one lock, or else returns who holds it."""
        descriptor = _open_for_all_users(Path(path))
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._held[path] = os.dup(descriptor)
            return None
        except BlockingIOError:
            holder = os.read(descriptor, _LONGEST_HOLDER).decode(errors="replace")
            return "".join(filter(str.isprintable, holder)) or "another run"
        finally:
            os.close(descriptor)

    def _release(self, paths: list[str]) -> None:
        for path in paths:
            os.close(self._held.pop(path))


def _open_for_all_users(path: Path) -> int:
    with suppress(FileExistsError):
        path.parent.mkdir(parents=True)
        path.parent.chmod(0o1777)
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
    except FileExistsError:
        # In a sticky folder, Linux refuses O_CREAT on another user's file whatever its mode.
        return os.open(path, os.O_RDWR | os.O_NOFOLLOW)
    os.fchmod(descriptor, 0o666)
    return descriptor
