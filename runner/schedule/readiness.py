"""Finds out, before anything starts, which jobs this machine can run."""

from collections.abc import Sequence
from functools import cache

from runner.core.errors import RunnerError
from runner.core.job import Job
from runner.core.settings import PATHS, path_placeholder
from runner.core.typed import plain
from runner.machine import needs
from runner.plan import usage
from runner.plan.plugins import launcher_of


def obstacles(jobs: Sequence[Job]) -> list[list[str]]:
    """For each job, everything that it lacks here. Raises if no job can run."""
    unmet = cache(needs.unmet)
    found = []
    for job in jobs:
        launcher = launcher_of(job)
        wanted = launcher.needs(job)
        planned = str(plain([wanted, usage.commands(launcher, job)]))
        unset = [name for name in PATHS if path_placeholder(name) in planned]
        lacks = [f"paths.{name} is not set: {PATHS[name]}" for name in unset]
        lacks += [gap for need in wanted if "<paths." not in need.name and (gap := unmet(need))]
        found.append(lacks)
    if all(found):
        raise RunnerError(_nothing_can_run(jobs, found))
    return found


def _nothing_can_run(jobs: Sequence[Job], found: list[list[str]]) -> str:
    names = {f"hardware={job.hardware.name} workload={job.workload}" for job in jobs}
    subject = f"{names.pop()} can't" if len(names) == 1 else "no job can"
    lacks = "".join(f"\n  - {gap}" for gap in dict.fromkeys(g for gaps in found for g in gaps))
    return f"{subject} run on this machine:{lacks}\n  See the commands with --dry-run."
