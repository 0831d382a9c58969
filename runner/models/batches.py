"""Generates a model's inputs from a seed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runner.models.messages import Batches, Feed

Array = NDArray[Any]
Batch = dict[str, Array]


def generate(feeds: Sequence[Feed], batches: Batches) -> list[Batch]:
    rng = np.random.default_rng(batches.seed)
    return [_batch(feeds, batches, rng) for _ in range(batches.samples)]


def _batch(feeds: Sequence[Feed], batches: Batches, rng: np.random.Generator) -> Batch:
    sizes = {"batch_size": batches.batch_size or 1, "seq_len": batches.seq_len or 1}
    lengths = _lengths(sizes["batch_size"], sizes["seq_len"], batches, rng)
    batch = {}
    for feed in feeds:
        shape = tuple(sizes[size] if isinstance(size, str) else size for size in feed.shape)
        batch[feed.name] = np.array(_values(feed, shape, lengths, rng), feed.dtype, order="C")
    return batch


def _lengths(rows: int, seq_len: int, batches: Batches, rng: np.random.Generator) -> Array:
    """Each row's length without padding."""
    average = batches.average_seq_len or seq_len
    # The widest range around the average that stays within 1 to seq_len.
    spread = min(average - 1, seq_len - average) if batches.random_seq_len else 0
    return rng.integers(average - spread, average + spread, rows, endpoint=True)


def _values(feed: Feed, shape: tuple[int, ...], lengths: Array, rng: np.random.Generator) -> Array:
    low, high = feed.range
    match feed.content:
        case "segments":
            return np.zeros(shape)
        case "positions":
            return np.broadcast_to(np.arange(shape[-1]), shape)
        case "lengths":
            return lengths
        case "mask":
            per_row = lengths.reshape(-1, *[1] * (len(shape) - 1))
            return np.broadcast_to(np.arange(shape[-1]) < per_row, shape)
        case "packed_lengths":
            starts = np.concatenate([[0], lengths.cumsum()])
            return np.concatenate([lengths, starts, starts])
        case "random" if feed.dtype.startswith("float"):
            return rng.uniform(low, high, shape)
        case "random":
            return rng.integers(int(low), int(high), shape, endpoint=True)
