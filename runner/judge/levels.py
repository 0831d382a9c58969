"""Where a series of runs moved to another level, and stayed there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

SHORTEST = 3
"""The fewest runs that make a level. One or two slow nights are not a change."""
_RISK = 0.01
_LEAST_CHANGE = 0.02
_MOST_LEVELS = 12


@dataclass(frozen=True)
class Change:
    """`position` is the first run at the new level. A level is the mean of its runs."""

    position: int
    before: float
    after: float


def changes(values: Sequence[float]) -> list[Change]:
    """Cuts the series generously, then removes the cuts that its noise could explain.

    Testing each cut as it is made would miss a regression that was later mended: no one cut shows
    that.
    """
    series, edges = _Series(values), [0, len(values)]
    while len(edges) <= _MOST_LEVELS and (cuts := series.cuts(edges)):
        edges = sorted([*edges, max(cuts)[1]])
    while edges[2:]:
        chance, weakest = max(
            (series.chance(*edges[n - 1 : n + 2]), n) for n in range(1, len(edges) - 1)
        )
        # Both the cut and its neighbours were chosen among many.
        if chance < _RISK / len(values) ** (1 if len(edges) == 3 else 1.5):
            break
        del edges[weakest]
        edges = series.settled(edges)
    triples = zip(edges, edges[1:], edges[2:], strict=False)
    return [Change(cut, series.mean(a, cut), series.mean(cut, b)) for a, cut, b in triples]


class _Series:
    def __init__(self, values: Sequence[float]) -> None:
        self._values, self._sums = values, [0.0, *accumulate(values)]

    def mean(self, start: int, end: int) -> float:
        return (self._sums[end] - self._sums[start]) / (end - start)

    def cuts(self, edges: Sequence[int]) -> list[tuple[float, int]]:
        """Each place for one more cut, with the squared error that it would remove."""
        return [
            (self._gain(start, cut, end), cut)
            for start, end in pairwise(edges)
            for cut in range(start + SHORTEST, end - SHORTEST + 1)
        ]

    def settled(self, edges: list[int]) -> list[int]:
        """With each cut at the best place between its neighbours."""
        for n in range(1, len(edges) - 1):
            edges[n] = max(self.cuts([edges[n - 1], edges[n + 1]]))[1]
        return edges

    def chance(self, start: int, cut: int, end: int) -> float:
        """That noise alone gives such a step: Student's test, widened for noise that lingers."""
        from scipy.special import stdtr

        before, after = self.mean(start, cut), self.mean(cut, end)
        step, old, new = after - before, self._values[start:cut], self._values[cut:end]
        # Two outliers are enough to move the mean of a short level.
        typical = min(
            sum((value - before) * step < step**2 / 2 for value in old),
            sum((value - before) * step > step**2 / 2 for value in new),
        )
        if typical < SHORTEST or abs(step) <= _LEAST_CHANGE * abs(before):
            return 1.0
        errors = [*(value - before for value in old), *(value - after for value in new)]
        if not (squares := sum(error**2 for error in errors)):
            return 0.0
        lingering = min(max(0.0, sum(a * b for a, b in pairwise(errors)) / squares), 0.9)
        freedom = end - start - 2
        variance = squares / freedom * (1 + lingering) / (1 - lingering)
        return 2 * float(stdtr(freedom, -math.sqrt(self._gain(start, cut, end) / variance)))

    def _gain(self, start: int, cut: int, end: int) -> float:
        step = self.mean(cut, end) - self.mean(start, cut)
        return step**2 * (cut - start) * (end - cut) / (end - start)
