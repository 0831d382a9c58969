"""A comparison's result, as a pure function of its two jobs' attempts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from runner.core.job import Job
from runner.core.measurement import BLOCKS, Answer, Attempt, Metric
from runner.core.result import Comparison
from runner.judge.causes import causes
from runner.judge.intervals import FEWEST_FOR_INTERVAL, Interval, difference_interval
from runner.judge.paired import RISK, Rule, log_ratio
from runner.judge.repeats import sift

_ROUNDING = 1e-4
"""Outputs that differ by less have only been summed in another order."""


@dataclass(frozen=True)
class Side:
    job: Job
    attempts: Sequence[Attempt]
    profile: Attempt | None = None

    @property
    def counted(self) -> list[Attempt]:
        return sift(self.job, self.attempts)[0]


@dataclass(frozen=True)
class Match:
    """Two sides, and what they are compared on. `among` counts the run's comparisons."""

    baseline: Side
    candidate: Side
    chosen_metric: str | None = None
    among: int = 1

    @property
    def metric(self) -> str:
        """The chosen one, or else throughput, or else the launcher's first with a direction."""
        measured = next((a.metrics for a in self.baseline.counted), {})
        names = [name for name, metric in measured.items() if metric.better]
        return self.chosen_metric or (
            "throughput" if "throughput" in names or not names else names[0]
        )

    def remaining(self) -> int:
        """How many more pairs are due."""
        return 0 if self._obstacle() else self._rule().remaining(self._log_ratios())

    def paired(self) -> Comparison:
        logs = [] if self._obstacle() else self._log_ratios()
        result = replace(self._described(), paired=True, pairs=len(logs))
        if why := self._obstacle() or (self.remaining() and "it was stopped before a verdict"):
            return replace(result, summary=f"Not compared: {why}.")
        if len(logs) < 2:
            single = math.exp(logs[0])
            return self._judged(result, Interval(single, single, single), "one pair, no interval")
        judged = self._judged(result, self._rule().ratio(logs), f"{len(logs)} pairs")
        return replace(judged, causes=causes(self.baseline.profile, self.candidate.profile))

    def unpaired(self) -> Comparison:
        """For sides that were measured at different times."""
        result = self._described()
        absent = not (self.baseline.counted and self.candidate.counted)
        if why := self._obstacle() or (absent and "a side was never measured"):
            return replace(result, summary=f"Not compared: {why}.")
        below, above = (
            [math.log(attempt.metrics[self.metric].value) for attempt in side.counted]
            for side in (self.baseline, self.candidate)
        )
        if min(len(below), len(above)) >= FEWEST_FOR_INTERVAL:
            ratio = difference_interval(above, below, RISK / self.among).exp()
            return self._judged(result, ratio, "unpaired")
        single = math.exp(fmean(above) - fmean(below))
        return self._judged(result, Interval(single, single, single), "unpaired, no interval")

    def _rule(self) -> Rule:
        metric = next((a.metrics.get(self.metric) for a in self.baseline.counted), None)
        return Rule.of(self.candidate.job, (metric and metric.better) or "higher", self.among)

    def _obstacle(self) -> str | None:
        for name, side in (("baseline", self.baseline), ("candidate", self.candidate)):
            for attempt in side.counted:
                if attempt.status != "ok":
                    return f"the {name} did not run ({attempt.status}: {attempt.reason})"
                if problem := _unfit(attempt.metrics.get(self.metric)):
                    return f"the {name}'s {self.metric} {problem}"
        return None

    def _log_ratios(self) -> list[float]:
        baselines = {attempt.pair: attempt for attempt in self.baseline.counted}
        return [
            log_ratio(self._figures(baselines[attempt.pair]), self._figures(attempt))
            for attempt in self.candidate.counted
            if attempt.pair in baselines
        ]

    def _figures(self, attempt: Attempt) -> Sequence[float]:
        return attempt.series.get(BLOCKS) or [attempt.metrics[self.metric].value]

    def _described(self) -> Comparison:
        before, after = self.baseline.job.params, self.candidate.job.params
        keys = [key for key in before | after if key != "side"]
        answers = [
            next((a.answer for a in s.counted), None) for s in (self.baseline, self.candidate)
        ]
        return Comparison(
            params={key: before[key] for key in keys if key in before},
            candidate={key: after.get(key) for key in keys if before.get(key) != after.get(key)},
            metric=self.metric,
            tolerance=self.candidate.job.tolerance,
            notes=tuple(_output_notes(*answers)),
        )

    def _judged(self, result: Comparison, ratio: Interval, basis: str) -> Comparison:
        verdict = self._rule().verdict(ratio)
        is_single = "no interval" in basis
        bounds = "" if is_single else f"{ratio.low:.3f} to {ratio.high:.3f}, "
        allowed = f"the {result.tolerance * 100:g}% tolerance"
        meaning = {
            "pass": f"it is no worse than {allowed} allows",
            "fail": f"it is worse than {allowed} allows",
            "inconclusive": f"the noise hides whether that is within {allowed}",
        }
        return replace(
            result,
            ratio=ratio.centre,
            low=None if is_single else ratio.low,
            high=None if is_single else ratio.high,
            verdict=verdict,
            summary=f"The candidate's {result.metric} is {ratio.centre:.3f} times the baseline's "
            f"({bounds}{basis}), so {meaning[verdict]}: {verdict}.",
        )


def _unfit(metric: Metric | None) -> str | None:
    if metric is None:
        return "was not measured; choose another with --metric"
    if metric.better is None:
        return "has no direction; give it better: higher or lower"
    return f"is {metric.value:g}, and a ratio needs it above 0" if metric.value <= 0 else None


def _output_notes(before: Answer | None, after: Answer | None) -> Iterator[str]:
    if before is None or after is None:
        return
    if before.inputs != after.inputs:
        yield "outputs were not compared, since the two sides take different inputs"
    elif before.shapes != after.shapes:
        yield f"outputs differ in shape: {_shapes(before)} against {_shapes(after)}"
    elif before.digest != after.digest:
        error = math.dist(before.sample, after.sample) / (math.hypot(*before.sample) or 1)
        if error > _ROUNDING:
            yield f"outputs differ on the same inputs, by {error:.2g} (relative L2 error)"
        elif error == 0:
            yield "outputs differ on the same inputs, though only in a few values"


def _shapes(answer: Answer) -> str:
    return ", ".join(str(list(shape)) for shape in answer.shapes)
