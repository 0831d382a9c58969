"""The paired comparison's rule. docs/verdicts.md gives the method and its measured error rates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from runner.core.job import Job
from runner.core.measurement import Better
from runner.core.result import Verdict
from runner.judge.gates import decide, worst_allowed
from runner.judge.intervals import (
    FEWEST_FOR_INTERVAL,
    Interval,
    Looks,
    mean_interval,
    risk_per_look,
)

RISK = 0.05
"""Of a wrong verdict at the tolerance's edge, over all looks and all of a run's comparisons."""
_PAIRS = Looks(5, 30)


@dataclass(frozen=True)
class Rule:
    tolerance: float
    better: Better = "higher"
    looks: Looks = _PAIRS
    comparisons: int = 1

    @classmethod
    def of(cls, job: Job, better: Better, comparisons: int) -> "Rule":
        repeats, most = job.measure.repeats or 0, job.measure.max_repeats
        fewest = repeats if repeats >= FEWEST_FOR_INTERVAL else _PAIRS.fewest
        most = most or max(fewest, _PAIRS.most)
        return cls(job.tolerance, better, Looks(min(fewest, most), most), comparisons)

    def ratio(self, log_ratios: Sequence[float]) -> Interval:
        risk = risk_per_look(RISK / self.comparisons, self.looks)
        return mean_interval(log_ratios, risk).exp()

    def verdict(self, ratio: Interval) -> Verdict:
        limit = worst_allowed(1, self.tolerance, self.better)
        return decide(ratio.low, ratio.high, limit, self.better)

    def remaining(self, log_ratios: Sequence[float]) -> int:
        """How many more pairs are due, as far as can be told now."""
        count = len(log_ratios)
        if count < self.looks.fewest or count >= self.looks.most:
            return max(0, self.looks.fewest - count)
        return int(self.verdict(self.ratio(log_ratios)) == "inconclusive")


def log_ratio(baseline: Sequence[float], candidate: Sequence[float]) -> float:
    """One pair of processes, from the figures of blocks that ran next to each other."""
    return median(math.log(c / b) for b, c in zip(baseline, candidate, strict=True))
