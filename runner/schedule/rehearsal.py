"""What a plan would start, worked out without asking this machine."""

from dataclasses import dataclass, replace
from pathlib import Path

from runner.core.errors import RunnerError
from runner.core.job import Job
from runner.core.launcher import FOLDER, Command
from runner.core.result import Plan
from runner.schedule import readiness, runtimes
from runner.schedule.attempt import command_of


@dataclass(frozen=True)
class Rehearsed:
    job: Job
    command: Command
    lacks: tuple[str, ...]
    """Why its SKU could never run it."""


def rehearse(plan: Plan) -> list[Rehearsed]:
    assessments = [readiness.Assessment(job, readiness.impossible(job)) for job in plan.jobs]
    readiness.require_any(assessments)
    jobs = [runtimes.planned(job) for job in plan.jobs]
    for a, b in plan.pairs:
        require_difference(jobs[a], jobs[b])
    return [
        Rehearsed(each.job, command_of(job, Path(FOLDER)), each.lacks)
        for each, job in zip(assessments, jobs, strict=True)
    ]


def require_difference(baseline: Job, candidate: Job) -> None:
    """A comparison of a thing with itself would pass, and be taken for an answer."""
    # Before preparation, a command doesn't name its model or its devices yet.
    before, after = (
        (replace(command_of(job, Path(FOLDER)), budget=None), job.model, job.hardware.device_ids)
        for job in (baseline, candidate)
    )
    if before == after:
        raise RunnerError(
            f"the candidate differs from the baseline in nothing that launcher={baseline.launcher} "
            "uses. After --vs, change the model, the precision, the runtime or the like."
        )
