"""What the two halves of loading images tell each other, as JSON files."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

STAGES = ("read", "decode", "augment", "normalise", "transfer")
SHAPE = (3, 224, 224)


@dataclass(frozen=True)
class ListImages:
    """Index a folder, or with none, make JPEG files. The fact `images` is a `Listing`."""

    folder: str | None
    samples: int | None
    cache: str


@dataclass(frozen=True)
class Listing:
    """`index` is a file of the images' paths under `root`, each ended by a NUL."""

    root: str
    index: str
    count: int
    sha256: str
    made: bool


@dataclass(frozen=True)
class Transform:
    normalise: bool
    dtype: Literal["float16", "uint8"]
    reduced_decode: bool
    seed: int


@dataclass(frozen=True, kw_only=True)
class Load:
    """Pass over the data. It is one cached tensor if `generated`, and else the listing."""

    generated: bool
    listing: Listing | None
    samples: int | None
    transform: Transform
    loader: Literal["builtin", "torch"]
    batch_size: int
    rebatch_size: int
    workers: int
    prefetch: bool
    passes: int
    instances: int


@dataclass(frozen=True)
class Pass:
    """One pass of all instances together. `seconds` is the slowest one's."""

    seconds: float
    images: int
    read_bytes: int
    stage_s: Mapping[str, float]
    cpu_s: float
    """Of the stages' time, how much was spent on a core."""


@dataclass(frozen=True)
class LoadReport:
    passes: tuple[Pass, ...]
    unreadable: int
    examples: tuple[str, ...]
    """A few of the unreadable files, each with its fault."""
    memory_bytes: int
    facts: Mapping[str, Any]
