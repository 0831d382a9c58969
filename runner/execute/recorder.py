"""Writes a job's two streams to their logs, and the order in which they spoke."""

from contextlib import ExitStack
from io import FileIO
from pathlib import Path

from runner.core.logs import ORDER_FILE, STREAM_FILES


class Recorder:
    """The writer of what `core.logs` reads. It buffers nothing, so that `tail -f` works."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._order: FileIO | None = None
        self._speaker = 0
        self._turn_bytes = 0
        with ExitStack() as files:
            self._logs = [files.enter_context(FileIO(folder / name, "w")) for name in STREAM_FILES]
            self._files = files.pop_all()

    def write(self, stream: int, data: bytes) -> None:
        """Appends to stdout (0) or stderr (1)."""
        if stream != self._speaker:
            if self._order is None:
                self._order = self._files.enter_context(FileIO(self._folder / ORDER_FILE, "w"))
            _write_all(self._order, b"%d\n" % self._turn_bytes)
            self._speaker, self._turn_bytes = stream, 0
        _write_all(self._logs[stream], data)
        self._turn_bytes += len(data)

    def close(self) -> None:
        self._files.close()


def _write_all(file: FileIO, data: bytes) -> None:
    while data:
        data = data[file.write(data) :]
