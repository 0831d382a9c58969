"""What we need to know about a model's file, remembered so that it is parsed only once."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.core.errors import RunnerError
from runner.core.files import write_json
from runner.core.typed import parse, plain
from runner.workloads.cache import Cache


@dataclass(frozen=True)
class GraphInput:
    """An input as the graph declares and uses it. A dynamic axis has a name, which may be empty."""

    name: str
    dtype: str | None
    """None for a sequence, a map or a type that NumPy lacks."""
    shape: tuple[object, ...] | None
    table_rows: int | None = None
    """The size of the embedding table that it indexes."""
    role: str | None = None
    """Set where a fused embedding operator gives it away."""


@dataclass(frozen=True)
class Outline:
    inputs: tuple[GraphInput, ...]
    precision: str
    max_seq_len: int | None
    data_files: Mapping[str, int]
    """The external files that hold its weights, and the least size of each."""


def read_outline(path: Path, cache: Cache) -> Outline:
    def fill(folder: Path) -> None:
        from runner.workloads.models.survey import survey

        write_json(folder / "outline.json", plain(survey(path)))

    refuse_lfs_pointer(path)
    folder = cache.folder("outlines", cache.sha256(path), fill)
    return parse(Outline, json.loads((folder / "outline.json").read_bytes()))


def content_hash(path: Path, outline: Outline, cache: Cache) -> str:
    """The file's SHA-256, or with external data that of all its files' hashes."""
    files = [path]
    for name, least_bytes in sorted(outline.data_files.items()):
        data = path.parent / name
        if not data.is_file():
            raise RunnerError(f"{path} keeps its weights in {name}, which is not beside it")
        refuse_lfs_pointer(data)
        if (size := data.stat().st_size) < least_bytes:
            raise RunnerError(f"{data} is truncated: it has {size:,} of {least_bytes:,} bytes")
        files.append(data)
    return cache.joint_sha256(files)


def refuse_lfs_pointer(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(64).startswith(b"version https://git-lfs"):
            raise RunnerError(f"{path} is a Git LFS pointer. Fetch the file with `git lfs pull`.")
