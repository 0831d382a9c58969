"""One image, from its file to its row of a batch, with the time of each stage."""

import io
import math
import os
import random
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from runner.tasks.images.messages import SHAPE, STAGES, Transform
from runner.tasks.images.names import Names

Box = tuple[int, int, int, int]

_SIDE = SHAPE[1]
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_AREAS, _ASPECTS = (0.08, 1.0), (3 / 4, 4 / 3)


@dataclass
class Tally:
    """What loading some images came to."""

    loaded: list[int] = field(default_factory=list)
    faults: dict[int, str] = field(default_factory=dict)
    read_bytes: int = 0
    cpu_s: float = 0.0
    stage_s: dict[str, float] = field(default_factory=lambda: dict.fromkeys(STAGES, 0.0))

    def add(self, other: "Tally") -> None:
        self.loaded += other.loaded
        self.faults |= other.faults
        self.read_bytes += other.read_bytes
        self.cpu_s += other.cpu_s
        for stage, seconds in other.stage_s.items():
            self.stage_s[stage] += seconds

    def lap(self, stage: str, since: float) -> float:
        now = time.perf_counter()
        self.stage_s[stage] += now - since
        return now


Batch = tuple[Any, Tally]
"""An array of images, and the tally whose `loaded` numbers them."""


class Dataset(Protocol):
    dtype: str

    def load(self, number: int, epoch: int, row: NDArray[Any], tally: Tally) -> None:
        """Fills the row, or else leaves a fault in the tally."""


def fill(rows: NDArray[Any], dataset: Dataset, numbers: Sequence[int], epoch: int) -> Tally:
    """Loads each image into its row."""
    tally, began = Tally(), time.thread_time()
    for number, row in zip(numbers, rows, strict=True):
        dataset.load(number, epoch, row, tally)
    tally.cpu_s = time.thread_time() - began
    return tally


class Generated:
    def __init__(self, transform: Transform) -> None:
        self.dtype: str = transform.dtype
        self._tensor = (
            np.random.default_rng(transform.seed).integers(0, 256, SHAPE).astype(self.dtype)
        )

    def load(self, number: int, epoch: int, row: NDArray[Any], tally: Tally) -> None:
        began = time.perf_counter()
        row[...] = self._tensor
        tally.lap("transfer", began)
        tally.loaded.append(number)


class Files:
    def __init__(self, names: Names, transform: Transform) -> None:
        self.dtype: str = transform.dtype
        self._names, self._transform = names, transform
        # A pixel has only 256 values, so looking one up gives what the arithmetic would.
        levels = np.tile(np.arange(256, dtype=np.float32) / 255, (3, 1))
        if transform.normalise:
            levels = (levels - np.array([_MEAN], "f").T) / np.array([_DEVIATION], "f").T
        self._levels = levels.astype(np.float16)
        self._scratch = np.empty(SHAPE, self.dtype)
        # Bad EXIF data and the like, once an image.
        warnings.filterwarnings("ignore", module="PIL")

    def load(self, number: int, epoch: int, row: NDArray[Any], tally: Tally) -> None:
        rng = random.Random(hash((self._transform.seed, epoch, number)))
        path, clock = self._names[number], time.perf_counter()
        try:
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                data = file.read()
            clock = tally.lap("read", clock)
            image, box = self._decode(data, rng)
        except MemoryError:
            raise
        except Exception as error:  # Decoders raise many kinds for a damaged file.
            tally.lap("decode", clock)
            tally.faults[number] = f"{repr(os.fsdecode(path))[1:-1]} ({_fault(error)})"
            return
        clock = tally.lap("decode", clock)
        image = image.crop(box).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
        if rng.random() < 0.5:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        planes = [np.asarray(plane) for plane in image.split()]
        clock = tally.lap("augment", clock)
        if self.dtype == "float16":
            for levels, plane, out in zip(self._levels, planes, self._scratch, strict=True):
                levels.take(plane, out=out, mode="wrap")
            planes = list(self._scratch)
            clock = tally.lap("normalise" if self._transform.normalise else "transfer", clock)
        for plane, out in zip(planes, row, strict=True):
            out[...] = plane
        tally.lap("transfer", clock)
        tally.loaded.append(number)
        tally.read_bytes += len(data)

    def _decode(self, data: bytes, rng: random.Random) -> tuple[Image.Image, Box]:
        """The image in RGB, and the part of it to keep."""
        image: Image.Image = Image.open(io.BytesIO(data))
        width, height = image.size
        left, top, right, bottom = box = crop_box(width, height, rng)
        if (
            self._transform.reduced_decode
            and (spare := min(right - left, bottom - top) // _SIDE) > 1
        ):
            image.draft("RGB", (width // spare, height // spare))
            scale = round(width / image.width)
            box = (left // scale, top // scale, right // scale, bottom // scale)
        image.load()
        return (image if image.mode == "RGB" else image.convert("RGB")), box


def crop_box(width: int, height: int, rng: random.Random) -> Box:
    """Inception's crop: 8% to all of the area, and an aspect from 3:4 to 4:3."""
    for _ in range(10):
        area = width * height * rng.uniform(*_AREAS)
        aspect = math.exp(rng.uniform(*map(math.log, _ASPECTS)))
        across, down = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if 0 < across <= width and 0 < down <= height:
            left, top = rng.randint(0, width - across), rng.randint(0, height - down)
            return left, top, left + across, top + down
    across, down = min(width, round(height * _ASPECTS[1])), min(height, round(width / _ASPECTS[0]))
    left, top = (width - across) // 2, (height - down) // 2
    return left, top, left + across, top + down


def _fault(error: Exception) -> str:
    if isinstance(error, UnidentifiedImageError):
        return "not an image"
    return getattr(error, "strerror", None) or str(error).partition(" (")[0]
