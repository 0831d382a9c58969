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
    counted, _ = _sift(job, attempts)
    if any(attempt.status != "ok" for attempt in counted):
        return 0
    return max(0, (job.measure.repeats or 1) - len(counted))


def judge(job: Job, attempts: Sequence[Attempt]) -> Result:
    counted, retried = _sift(job, attempts)
    notes = [*job.notes, *(note for attempt in counted for note in attempt.notes)]
    result = Result(
        id=job.id,
        label=job.label,
        params=job.params,
        overrides=job.overrides,
        status="planned",
        notes=tuple(dict.fromkeys(notes)),
        expectation_dropped=job.expectation_dropped,
        devices=job.devices,
    )
    if not attempts:
        return result
    latest = (counted or attempts)[-1]
    wall_s = sum(attempt.wall_s for attempt in attempts)
    result = replace(result, command=latest.command, facts=latest.facts, wall_s=wall_s)
    if missing := remaining(job, attempts):
        reason = f"the run was stopped with {missing} of its repeats to go"
        result = replace(result, status="interrupted", reason=reason)
        return replace(result, metrics=_combine(counted), repeats=len(counted))
    if latest.status != "ok":
        result = replace(result, status=latest.status, reason=latest.reason)
    else:
        result = _with_verdict(result, job, counted)
    if not retried:
        return result
    if result.status == "ok" and not _fault(job, latest):
        note = f"flaky: passed on a later try, after: {retried[0]}"
        return replace(result, flaky=True, notes=(*result.notes, note))
    return replace(result, notes=(*result.notes, f"failed {len(retried) + 1} times"))


def _with_verdict(result: Result, job: Job, attempts: Sequence[Attempt]) -> Result:
    metrics = _combine(attempts)
    outcomes = [gate(name, metrics.get(name), v, job.tolerance) for name, v in job.expect.items()]
    for check in (*job.checks, *attempts[-1].checks):
        # A check holds only if it holds in every repeat.
        outcomes += map(_worst, zip(*(checks.apply(check, a) for a in attempts), strict=False))
    verdict = overall(outcome.verdict for outcome in outcomes)
    causes = [f"{o.name}: {o.detail}" for o in outcomes if o.verdict == verdict != "pass"]
    return replace(
        result,
        status="ok",
        verdict=verdict,
        reason="; ".join(causes) or None,
        metrics=metrics,
        repeats=len(attempts),
        checks=tuple(outcomes),
    )


def _sift(job: Job, attempts: Sequence[Attempt]) -> tuple[list[Attempt], list[str]]:
    """The attempts that count, and the faults of those that `retries` forgives."""
    counted: list[Attempt] = []
    retried: list[str] = []
    for attempt in attempts:
        if len(retried) < job.retries and (fault := _fault(job, attempt)):
            retried.append(fault)
        elif attempt.status != "interrupted":
            counted.append(attempt)
    return counted, retried


def _fault(job: Job, attempt: Attempt) -> str | None:
    """What makes an attempt worth trying again.

    Never a missed expectation: trying until noise lets a figure pass would be no gate.
    """
    if attempt.status != "ok":
        return attempt.reason if attempt.started and attempt.status != "interrupted" else None
    outcomes = (outcome for check in job.checks for outcome in checks.apply(check, attempt))
    return next((f"{o.name}: {o.detail}" for o in outcomes if o.verdict == "fail"), None)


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
        for name, metric in (attempts[0].metrics.items() if attempts else ())
        if all(name in attempt.metrics for attempt in attempts)
    }
