from dataclasses import dataclass

import numpy as np
import pytest

from runner import RunnerError
from runner.core.measurement import Attempt
from runner.judge.outputs import compare_outputs
from runner.worker.outputs import answer, checked


def records(last):
    return [{"id": n, "score": 1.0} for n in range(999)] + [{"id": 999, "score": last}]


@pytest.mark.parametrize(
    ("before", "after", "found"),
    [
        ({"tokens": 10**6, "loss": 1.0}, {"tokens": 10**6, "loss": 50.0}, "differ"),
        (records(1.0), records(2.0), "differ"),
        ((3, "a"), (3, "b"), "differ"),
        (np.array([1 + 1j]), np.array([1 + 2j]), "differ"),
        (np.arange(9999), np.where(np.arange(9999) == 5, 0, np.arange(9999)), "differ"),
        ({"a": 1.0, "b": 2.0}, {"b": 2.0, "a": 1.0}, "equal"),
        (np.arange(1000, dtype=np.float32), np.arange(1000, dtype=np.float64), "equal"),
        ([np.zeros(0), np.array(1.0)], [np.zeros(0), np.array(1.000001)], "equal"),
        (None, None, None),
    ],
)
def test_what_functions_return_is_compared_output_by_output(before, after, found):
    sides = ([Attempt(status="ok", answer=answer({}, checked(each)))] for each in (before, after))
    assert compare_outputs(*sides)[0] == found


@dataclass(slots=True)
class Slotted:
    loss: float


@pytest.mark.parametrize("result", [Slotted(np.nan), records(np.nan), np.array([np.nan * 1j])])
def test_nan_is_found_wherever_it_lies(result):
    with pytest.raises(RunnerError, match="holds NaN or infinity"):
        checked(result)
