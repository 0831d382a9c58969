"""Finds out how a model really runs, in a process of its own: a profile costs time and memory."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from runner.core.errors import RunnerError
from runner.models.batches import Batch, generate
from runner.tasks.infer.calls import Calls
from runner.tasks.infer.messages import CheckModel
from runner.worker.program import carry_out, leave_facts


def main(args: list[str]) -> int:
    return carry_out(CheckModel, check, args)


def check(order: CheckModel) -> None:
    assert order.subject.model is not None
    batches = generate(order.subject.model.feeds, order.batches)
    calls, facts = Calls(order.subject, batches), {}
    if hasattr(calls.engine, "placement"):
        facts["placement"] = calls.engine.placement(partial(calls.outputs, batches[0]))
    outputs = _float_outputs(calls, batches)
    del calls
    if order.reference and outputs:
        expected = _float_outputs(Calls(order.reference, batches), batches)
        facts["output_error"] = relative_error(outputs, expected)
    leave_facts(facts)


def relative_error(outputs: Sequence[Any], expected: Sequence[Any]) -> float:
    """The L2 norm of the differences over that of the expected values, across all outputs."""
    error = norm = 0.0
    for ours, theirs in zip(outputs, expected, strict=True):
        if ours.shape != theirs.shape:
            raise RunnerError(
                f"an output has the shape {list(ours.shape)}, but {list(theirs.shape)} in fp32"
            )
        exact = theirs.astype(np.float64)
        error += np.square(ours - exact).sum()
        norm += np.square(exact).sum()
    return math.sqrt(error / (norm or 1.0))


def _float_outputs(calls: Calls, batches: Sequence[Batch]) -> list[Any]:
    # Copies, since an engine may write each call's outputs over the last one's.
    outputs = (np.array(each) for batch in batches for each in calls.outputs(batch).values())
    return [each for each in outputs if each.dtype.kind == "f"]
