"""Whether a series really falls or rises, and stays there."""

import math
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean, median
from typing import Literal

from runner.core.result import CheckResult

_FEWEST = 5
_STRETCHES = 10
_SIGMAS = 4
_GIVEN_BACK = 0.25
"""The share of its gain that a curve may lose again before it counts as diverging."""


def trend(name: str, series: Sequence[float], wanted: Literal["falls", "rises"]) -> CheckResult:
    """Compares the means of ten stretches that cover the whole series."""
    if len(series) < _FEWEST:
        detail = f"a trend needs {_FEWEST} values, and there are {len(series)}"
        return CheckResult(name, "inconclusive", detail)
    count = min(_STRETCHES, len(series))
    edges = [len(series) * n // count for n in range(count + 1)]
    means = [fmean(series[edges[n] : edges[n + 1]]) for n in range(count)]
    sign = 1 if wanted == "falls" else -1
    first, best = means[0], sign * min(sign * mean for mean in means)
    # The worse of the two: the mean sees a late explosion, and the median ignores a lucky point.
    final = sign * max(sign * means[-1], sign * median(series[edges[-2] :]))

    # The points' own scatter is the floor. The stretches' scatter adds noise that is slow.
    noise = max(fmean(_bends(series)) / 0.8 / math.sqrt(edges[1]), median(_bends(means)) / 0.67)
    margin = _SIGMAS * math.sqrt(2) * noise
    gained, lost = sign * (first - best), sign * (final - best)
    if gained > margin and lost > max(margin, _GIVEN_BACK * gained):
        detail = f"{wanted} from {first:.4g} to {best:.4g}, then diverges to {final:.4g}"
        return CheckResult(name, "fail", detail)
    if sign * (first - final) > (0 if _is_steady([sign * mean for mean in means]) else margin):
        return CheckResult(name, "pass", f"{wanted} from {first:.4g} to {final:.4g}")
    detail = f"goes from {first:.4g} to {final:.4g}, which is no {wanted[:-1]} beyond its noise"
    if sign * (final - first) > abs(first):
        detail = f"diverges from {first:.4g} to {final:.4g}"
    return CheckResult(name, "fail", detail)


def _is_steady(means: list[float]) -> bool:
    """Whether nearly every stretch is below those before it: Kendall's test, at three sigmas.

    In a short series, a curve's own bend passes for noise, and only this can see the fall.
    """
    steps = [(a > b) - (a < b) for a, b in combinations(means, 2)]
    deviation = math.sqrt(len(steps) * (2 * len(means) + 5) / 9)
    return sum(steps) >= min(len(steps), 3 * deviation)


def _bends(values: Sequence[float]) -> list[float]:
    """Second differences, which a slope leaves alone, scaled to the size of one value's noise.

    For normal noise of deviation 1, their mean is 0.8 and their median 0.67.
    """
    triples = zip(values, values[1:], values[2:], strict=False)
    return [abs(a - 2 * b + c) / math.sqrt(6) for a, b, c in triples]
