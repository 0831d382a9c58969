"""The memory through which workers hand over their batches."""

import math
import mmap
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runner.core.errors import RunnerError
from runner.tasks.images.messages import SHAPE

_FOLDER = Path("/dev/shm")


def require_room(images: int, dtype: str) -> None:
    """Past the folder's size, a worker would die of SIGBUS with no word of why."""
    if _FOLDER.is_dir() and (free := shutil.disk_usage(_FOLDER).free) < _size(images, dtype):
        raise _too_small(images, dtype, free)


def array(images: int, dtype: str) -> NDArray[Any]:
    """Rows that forked children share. The file has no name, so no kill can leave it behind."""
    require_room(images, dtype)
    size, is_linux = _size(images, dtype), _FOLDER.is_dir()
    with tempfile.TemporaryFile(dir=_FOLDER if is_linux else None) as file:
        file.truncate(size)
        try:
            if is_linux:
                os.posix_fallocate(file.fileno(), 0, size)
        except OSError:  # Another instance has taken the room since.
            raise _too_small(images, dtype, shutil.disk_usage(_FOLDER).free) from None
        return np.frombuffer(mmap.mmap(file.fileno(), size), dtype).reshape(images, *SHAPE)


def _size(images: int, dtype: str) -> int:
    return images * math.prod(SHAPE) * np.dtype(dtype).itemsize


def _too_small(images: int, dtype: str, free: int) -> RunnerError:
    return RunnerError(
        f"{_FOLDER} is too small: it has {free / 2**20:,.0f} MiB free, and the batches in flight "
        f"need {_size(images, dtype) / 2**20:,.0f}. Lower batch_size, or enlarge it, as with "
        "docker run --shm-size."
    )
