"""Finds a model's top answers among its outputs."""

import re

import numpy as np

from runner.models.batches import Array
from runner.worker.outputs import Outputs

_SCORES = r"logit|score|prob|softmax|class|pred|label"
_NO_SCORES = r"hidden|embed|pool|feature|^(start|end)_"


def top_answers(outputs: Outputs, rows: int, has_labels: bool) -> Array | None:
    """A class for each row, or None if no output is known to give one.

    With labels, any output that has the right shape will do.
    """
    arrays = {
        name: np.asarray(values).reshape(rows, -1)
        for name, values in outputs.items()
        if _has_a_row_each(np.asarray(values), rows) and not re.search(_NO_SCORES, name.lower())
    }
    known = [name for name in arrays if re.search(_SCORES, name.lower())]
    known += [name for name, values in arrays.items() if _are_probabilities(values)]
    for name in known + list(arrays) if has_labels else known:
        values = arrays[name]
        if values.dtype.kind != "f":
            if values.shape[1] == 1:
                return values[:, 0].astype(int)
        elif values.shape[1] > 1:
            return np.asarray(values.argmax(1))
        elif has_labels:  # One score is a yes or a no.
            return (values[:, 0] > (0.5 if re.search("prob|sigmoid", name.lower()) else 0)).astype(
                int
            )
    return None


def top_tokens(outputs: Outputs, mask: Array | None) -> Array | None:
    """A class for each token that is no padding, as a language model or a tagger gives."""
    for name, values in outputs.items():
        if "logits" in name.lower() and np.ndim(values) == 3 and values.shape[2] > 1:
            top = np.asarray(values).argmax(2)
            fits = mask is not None and mask.shape == top.shape
            return np.asarray(top[mask != 0] if fits else top.ravel())
    return None


def class_count(outputs: Outputs, rows: int) -> int | None:
    """The most classes that any output scores."""
    arrays = (np.asarray(values) for values in outputs.values())
    scores = [a for a in arrays if a.dtype.kind == "f" and _has_a_row_each(a, rows)]
    return max((max(2, each.size // rows) for each in scores), default=None)


def _has_a_row_each(values: Array, rows: int) -> bool:
    """SqueezeNet's scores have two more axes of size 1."""
    if values.ndim == 1:
        return rows in (1, len(values))
    return values.ndim > 1 and len(values) == rows and values.size == rows * values.shape[1] > 0


def _are_probabilities(values: Array) -> bool:
    is_float = values.dtype.kind == "f" and values.shape[1] > 1
    return bool(is_float and values.min() >= 0 and np.allclose(values.sum(1), 1, atol=0.01))
