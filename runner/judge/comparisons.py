"""A comparison's result, as a pure function of its two jobs' attempts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from runner.core.job import Job
from runner.core.measurement import BLOCKS, Attempt, Metric
from runner.core.result import Comparison, Verdict
from runner.judge.causes import causes
from runner.judge.intervals import FEWEST_FOR_INTERVAL, Interval, difference_interval
from runner.judge.outputs import compare_outputs
from runner.judge.paired import RISK, Rule, log_ratio
from runner.judge.repeats import sift

_UNKNOWN_NOISE = 1.25
"""Single runs of the same work on a shared machine differ by 7%. This is over three times that."""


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
        result = replace(self._described(), paired=True)
        if obstacle := self._obstacle():
            return _not_compared(result, obstacle)
        rule, logs = self._rule(), self._log_ratios()
        notes = (*_release_notes(self.baseline, self.candidate), *result.notes)
        result = replace(result, pairs=len(logs), notes=notes)
        if rule.remaining(logs):
            return _not_compared(result, "it was stopped before a verdict")
        ratio = rule.ratio(logs)
        verdict = rule.verdict(ratio)
        # Medians shrug off noise, but also a rare slow call. The total time may not.
        overall = rule.ratio(self._log_ratios(by_block=False))
        if {verdict, rule.verdict(overall)} == {"pass", "fail"}:
            note = f"the usual block disagrees with the total time ({overall.centre:.3f})"
            verdict, result = "inconclusive", replace(result, notes=(*result.notes, note))
        result = replace(result, causes=causes(self.baseline.profile, self.candidate.profile))
        if result.causes and not _same_profiler(self.baseline.job, self.candidate.job):
            note = "each launcher has its own names for operators, so causes can't match them up"
            result = replace(result, notes=(*result.notes, note))
        result = replace(result, ratio=ratio.centre, low=ratio.low, high=ratio.high)
        return _concluded(result, verdict, f"{len(logs)} pairs")

    def unpaired(self) -> Comparison:
        """For sides that were measured at different times."""
        result = self._described()
        if not (self.baseline.counted and self.candidate.counted):
            return _not_compared(result, "a side was never measured")
        if obstacle := self._obstacle():
            return _not_compared(result, obstacle)
        below, above = (
            [math.log(attempt.metrics[self.metric].value) for attempt in side.counted]
            for side in (self.baseline, self.candidate)
        )
        if min(len(below), len(above)) >= FEWEST_FOR_INTERVAL:
            ratio = difference_interval(above, below, RISK / self.among).exp()
            result = replace(result, ratio=ratio.centre, low=ratio.low, high=ratio.high)
        else:
            centre = math.exp(fmean(above) - fmean(below))
            ratio = Interval(centre, centre / _UNKNOWN_NOISE, centre * _UNKNOWN_NOISE)
            note = "without measure.repeats=3 in both runs, only a gap of 25% counts"
            result = replace(result, ratio=centre, notes=(*result.notes, note))
        return _concluded(result, self._rule().verdict(ratio), "unpaired")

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
        metrics = [a.metrics[self.metric] for a in self.baseline.counted + self.candidate.counted]
        kinds = dict.fromkeys(f"{m.unit or 'no unit'} ({m.better} is better)" for m in metrics)
        return f"{self.metric} is in {' against '.join(kinds)}" if len(kinds) > 1 else None

    def _log_ratios(self, by_block: bool = True) -> list[float]:
        metric = self.metric

        def figures(attempt: Attempt) -> Sequence[float]:
            blocks = attempt.series.get(BLOCKS) if by_block else None
            return blocks or [attempt.metrics[metric].value]

        baselines = {attempt.pair: attempt for attempt in self.baseline.counted}
        return [
            log_ratio(figures(baselines[attempt.pair]), figures(attempt))
            for attempt in self.candidate.counted
            if attempt.pair in baselines
        ]

    def _described(self) -> Comparison:
        before, after = self.baseline.job.params, self.candidate.job.params
        keys = list(before | after)
        outputs, note = compare_outputs(self.baseline.counted, self.candidate.counted)
        return Comparison(
            params={key: before[key] for key in keys if key in before},
            candidate={key: after.get(key) for key in keys if before.get(key) != after.get(key)},
            metric=self.metric,
            tolerance=self.candidate.job.tolerance,
            notes=(note,) if note else (),
            outputs=outputs,
        )


def _not_compared(result: Comparison, why: str) -> Comparison:
    return replace(result, summary=f"Not compared: {why}.")


def _concluded(result: Comparison, verdict: Verdict, basis: str) -> Comparison:
    bounds = "no interval" if result.low is None else f"{result.low:.3f} to {result.high:.3f}"
    allowed = f"the {result.tolerance * 100:g}% tolerance"
    meaning = {
        "pass": f"it is no worse than {allowed} allows",
        "fail": f"it is worse than {allowed} allows",
        "inconclusive": f"it can't be told whether that is within {allowed}",
    }
    summary = (
        f"The candidate's {result.metric} is {result.ratio:.3f} times the baseline's "
        f"({bounds}, {basis}), so {meaning[verdict]}: {verdict}."
    )
    return replace(result, verdict=verdict, summary=summary)


def _unfit(metric: Metric | None) -> str | None:
    if metric is None:
        return "was not measured; choose another with --metric"
    if metric.better is None:
        return "has no direction; give it better: higher or lower"
    return f"is {metric.value:g}, and a ratio needs it above 0" if metric.value <= 0 else None


def _same_profiler(baseline: Job, candidate: Job) -> bool:
    return baseline.launcher_options.get("_target_") == candidate.launcher_options.get("_target_")


def _release_notes(*sides: Side) -> Iterator[str]:
    before, after = (next((a.facts.get("packages") for a in s.counted), None) for s in sides)
    if isinstance(before, dict) and isinstance(after, dict):
        for name in before:
            if after.get(name, before[name]) != before[name]:
                yield f"{name} is {before[name]} in the baseline, {after[name]} in the candidate"
