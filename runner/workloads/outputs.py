"""A small record of what a model answered, by which two sides of a comparison are checked."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from runner.core.measurement import Answer
from runner.workloads.batches import Batch

_SAMPLED = 256


def answer(batch: Batch, outputs: Sequence[Any]) -> Answer:
    tensors = [o for o in outputs if isinstance(o, np.ndarray) and o.dtype.kind in "biuf"]
    values = np.concatenate([np.zeros(0), *(_sample(tensor) for tensor in tensors)])
    return Answer(
        # By value, so that a model with int32 inputs can be held against one with int64.
        inputs=_digest(batch[name].astype(np.float64) for name in sorted(batch)),
        digest=_digest(tensors),
        shapes=tuple(tensor.shape for tensor in tensors),
        sample=tuple(values.tolist()),
    )


def _sample(tensor: Any) -> Any:
    places = np.linspace(0, tensor.size - 1, min(tensor.size, _SAMPLED), dtype=np.int64)
    return tensor.reshape(-1)[places]


def _digest(arrays: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]
