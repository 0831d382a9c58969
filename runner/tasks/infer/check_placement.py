"""Finds out how a model really runs, in a process of its own: a profile costs time and memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from runner.core.errors import RunnerError
from runner.models.batches import Array, Batch
from runner.tasks.infer.calls import Calls, batches_of
from runner.tasks.infer.classes import top_answers, top_tokens
from runner.tasks.infer.messages import CheckModel
from runner.worker.outputs import masked
from runner.worker.program import carry_out, leave_facts

_MOST_VALUES = 1 << 17
"""Of one output for one batch. A language model's logits for a few dozen rows would take GBs."""
_MANY_CLASSES = 100


@dataclass(frozen=True)
class Kept:
    """Of a model's outputs for one batch."""

    shapes: list[tuple[int, ...]]
    values: list[Array]
    answers: Array | None
    by_token: bool = False


def main(args: list[str]) -> int:
    return carry_out(CheckModel, check, args)


def check(order: CheckModel) -> None:
    assert order.subject.model is not None
    batches = batches_of(order.subject.model.feeds, order.batches, order.rows)
    calls, facts = Calls(order.subject, batches), dict[str, Any]()
    if hasattr(calls.engine, "placement"):
        facts["placement"] = calls.engine.placement(partial(calls.outputs, batches[0]))
    ours = [_kept(calls, batch, order) for batch in batches]
    del calls
    if order.reference:
        calls = Calls(order.reference, batches)
        facts |= differences(ours, [_kept(calls, batch, order) for batch in batches])
    leave_facts(facts)


def differences(ours: Sequence[Kept], exact: Sequence[Kept]) -> dict[str, float]:
    """`output_error` is the L2 norm of the differences over that of the exact values."""
    error = norm = 0.0
    agreed: list[bool] = []
    for got, wanted in zip(ours, exact, strict=True):
        for shapes in zip(got.shapes, wanted.shapes, strict=True):
            if shapes[0] != shapes[1]:
                raise RunnerError(
                    "an output has the shape {}, but {} in fp32".format(*map(list, shapes))
                )
        for values, expected in zip(got.values, wanted.values, strict=True):
            counts = ~masked(expected) & np.isfinite(expected)
            error += np.square(values[counts] - expected[counts]).sum()
            norm += np.square(expected[counts]).sum()
        if wanted.answers is not None:
            agreed += np.equal(-1 if got.answers is None else got.answers, wanted.answers).tolist()
    if not math.isfinite(error):
        raise RunnerError("an output holds minus infinity where the fp32 model's does not")
    found = {"output_error": math.sqrt(error / (norm or 1.0))} if ours[0].values else {}
    if agreed:
        found |= {"agreement": sum(agreed) / len(agreed), "by_token": exact[0].by_token}
    return found


def _kept(calls: Calls, batch: Batch, order: CheckModel) -> Kept:
    outputs = calls.outputs(batch)
    arrays = {name: np.asarray(values) for name, values in outputs.items()}
    floats = [_centred(name, each) for name, each in arrays.items() if each.dtype.kind == "f"]
    has_labels = bool(order.rows and order.rows.labelled)
    answers = top_answers(outputs, order.batches.batch_size or 1, has_labels)
    if by_token := answers is None:
        feeds = order.subject.model.feeds if order.subject.model else ()
        mask = next((batch[feed.name] for feed in feeds if feed.content == "mask"), None)
        answers = top_tokens(outputs, mask)
    return Kept([each.shape for each in floats], list(map(_some, floats)), answers, by_token)


def _centred(name: str, values: Array) -> Array:
    """A softmax ignores what all of a row's logits share. GPT-2's -100 would hide any error."""
    if "logits" not in name.lower() or not values.ndim or values.shape[-1] < _MANY_CLASSES:
        return values
    counts = ~masked(values)
    totals = values.sum(-1, np.float64, keepdims=True, where=counts)
    return np.asarray(values - totals / np.maximum(1, counts.sum(-1, keepdims=True)))


def _some(values: Array) -> Array:
    """A copy, since an engine may write each call's outputs over the last one's."""
    if values.size <= _MOST_VALUES:
        return values.ravel().astype(np.float64)
    places = np.random.default_rng(0).integers(values.size, size=_MOST_VALUES)
    return np.asarray(values.ravel()[places], np.float64)
