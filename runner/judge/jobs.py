"""A job's result, as a pure function of its attempts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from runner.core.job import Job
from runner.core.measurement import Attempt, Metric
from runner.core.result import CheckResult, Result, Verdict
from runner.judge import checks
from runner.judge.gates import gate


def remaining(job: Job, attempts: Sequence[Attempt]) -> int:
    """How many more attempts the job is due."""
    if any(attempt.status != "ok" for attempt in attempts):
        return 0
    return max(0, (job.measure.repeats or 1) - len(attempts))


def judge(job: Job, attempts: Sequence[Attempt]) -> Result:
    notes = [*job.notes, *(note for attempt in attempts for note in attempt.notes)]
    result = Result(
        id=job.id,
        label=job.label,
        params=job.params,
        overrides=job.overrides,
        status="planned",
        notes=tuple(dict.fromkeys(notes)),
        expectation_dropped=job.expectation_dropped,
    )
    if not attempts:
        return result
    latest = attempts[-1]
    result = replace(result, command=latest.command, facts=latest.facts)
    if latest.status != "ok":
        return replace(result, status=latest.status, reason=latest.reason)

    metrics = _combine(attempts)
    result = replace(result, metrics=metrics, repeats=len(attempts))
    if missing := remaining(job, attempts):
        reason = f"{missing} of its repeats did not run"
        return replace(result, status="interrupted", reason=reason)
    outcomes = [gate(name, metrics.get(name), v, job.tolerance) for name, v in job.expect.items()]
    for check in (*job.checks, *latest.checks):
        # A check holds only if it holds in every repeat.
        outcomes += map(_worst, zip(*(checks.apply(check, a) for a in attempts), strict=False))
    verdict = overall(outcome.verdict for outcome in outcomes)
    causes = [f"{o.name}: {o.detail}" for o in outcomes if o.verdict == verdict != "pass"]
    return replace(
        result,
        status="ok",
        verdict=verdict,
        reason="; ".join(causes) or None,
        checks=tuple(outcomes),
    )


def overall(verdicts: Iterable[Verdict | None]) -> Verdict | None:
    """The worst of the verdicts, or None where nothing was checked."""
    given = set(verdicts)
    worst_first: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")
    return next((verdict for verdict in worst_first if verdict in given), None)


def _worst(outcomes: Sequence[CheckResult]) -> CheckResult:
    verdict = overall(outcome.verdict for outcome in outcomes)
    return next(outcome for outcome in outcomes if outcome.verdict == verdict)


def _combine(attempts: Sequence[Attempt]) -> dict[str, Metric]:
    """The mean over repeats of each metric that they all have."""
    return {
        name: replace(metric, value=fmean(a.metrics[name].value for a in attempts))
        for name, metric in attempts[0].metrics.items()
        if all(name in attempt.metrics for attempt in attempts)
    }
