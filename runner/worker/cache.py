"""A cache of folders that several runs can share, and content hashes that are computed once."""

import fcntl
import hashlib
import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.core.files import write_text
from runner.core.typed import plain

# Raise this when the builder, the converters or the survey change what they produce.
_FORMAT = 3


@dataclass(frozen=True)
class Cache:
    root: Path

    def folder(self, kind: str, key: object, fill: Callable[[Path], object]) -> Path:
        """The folder for a key. One process fills it, and it appears whole or not at all."""
        folder = self._entry(kind, key)
        if folder.is_dir():
            return folder
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.is_dir():
                partial = folder.with_suffix(".partial")
                shutil.rmtree(partial, ignore_errors=True)  # Left by a process that was killed.
                partial.mkdir()
                try:
                    fill(partial)
                    partial.rename(folder)
                finally:
                    shutil.rmtree(partial, ignore_errors=True)
        return folder

    def find(self, kind: str, key: object) -> Path | None:
        """The folder for a key, if it has been filled."""
        return folder if (folder := self._entry(kind, key)).is_dir() else None

    def sha256(self, path: Path) -> str:
        """A file's hash, remembered for as long as the file is untouched."""
        stat = path.stat()
        identity = [str(path), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        memo = self._entry("hashes", identity)
        if not memo.exists():
            digest = hashlib.sha256()
            with path.open("rb") as file:
                while chunk := file.read(1 << 20):
                    digest.update(chunk)
            write_text(memo, digest.hexdigest())
        return memo.read_text()

    def joint_sha256(self, paths: Sequence[Path]) -> str:
        """One file's hash, or the hash of several files' hashes."""
        hashes = [self.sha256(path) for path in paths]
        return hashlib.sha256("".join(hashes).encode()).hexdigest() if hashes[1:] else hashes[0]

    def _entry(self, kind: str, key: object) -> Path:
        shelf = self.root / kind
        shelf.mkdir(parents=True, exist_ok=True)
        return shelf / hashlib.sha256(json.dumps([_FORMAT, plain(key)]).encode()).hexdigest()[:24]
