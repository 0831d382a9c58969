"""Joins the rooms: plan, check, execute, judge, store."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import runner
from runner.core.errors import RunnerError
from runner.core.job import Job
from runner.core.launcher import FOLDER, Command
from runner.core.progress import Progress
from runner.core.result import Plan, Provenance
from runner.judge.jobs import judge
from runner.judge.status import outcome
from runner.machine import host
from runner.plan import expand
from runner.plan.library import Library
from runner.results.run import Run
from runner.results.store import RESULTS, Manifest, Store, find_run, read_record
from runner.schedule import readiness, runtimes
from runner.schedule.attempt import command_of
from runner.schedule.session import begin
from runner.schedule.sweep import sweep

Words = str | Sequence[str]


def run(
    overrides: Words = (),
    *,
    config_dir: str | Path | None = None,
    dry_run: bool = False,
    strict: bool = False,
    allow_oom: bool = False,
) -> Run:
    """Does what `runner OVERRIDES...` does, silently.

    A job that fails is a result. RunnerError means that nothing was started.
    """
    planned = plan(overrides, [config_dir] if config_dir else [])
    if dry_run:
        return preview(planned)
    return execute(
        Manifest(provenance=provenance(), plan=planned, strict=strict, allow_oom=allow_oom)
    )


def load(directory: str | Path = "outputs") -> Run:
    """Reads a stored run, even one that was killed. It runs no code from the run's config."""
    folder = find_run(directory)
    if not (folder / RESULTS).exists():
        return conclude(Store.open(folder))
    stored = read_record(Run, folder / RESULTS)
    # The folder may have been moved since.
    jobs = [
        replace(job, directory=job.directory and str(folder / Path(job.directory).name))
        for job in stored.jobs
    ]
    return replace(stored, directory=str(folder), jobs=tuple(jobs))


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM during a run. `run` has what had finished."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run


def plan(overrides: Words, config_dirs: Iterable[str | Path] = ()) -> Plan:
    try:
        words = shlex.split(overrides) if isinstance(overrides, str) else list(map(str, overrides))
    except ValueError as error:
        raise RunnerError(f"can't split {overrides!r} as a shell would: {error}") from None
    return expand.plan(words, Library.open(config_dirs), _thread_counts())


def preview(planned: Plan) -> Run:
    """Each job with its command, from a run that starts and writes nothing."""
    results = []
    for job, command, lacks in rehearse(planned):
        result = replace(judge(job, []), command=command.argv)
        results.append(
            replace(result, status="skipped", reason="; ".join(lacks)) if lacks else result
        )
    return Run(
        directory=None,
        overrides=planned.overrides,
        provenance=provenance(),
        exit_status=0,
        jobs=tuple(results),
    )


def rehearse(planned: Plan) -> list[tuple[Job, Command, tuple[str, ...]]]:
    """Each job, its command, and why its SKU could never run it. This machine is not asked."""
    assessments = [readiness.Assessment(job, readiness.impossible(job)) for job in planned.jobs]
    readiness.require_any(assessments)
    return [
        (each.job, command_of(runtimes.planned(each.job), Path(FOLDER)), each.lacks)
        for each in assessments
    ]


def execute(manifest: Manifest, progress: Progress | None = None) -> Run:
    store = None
    try:
        with begin(manifest, progress or Progress()) as session:
            store = session.store
            sweep(session)
    except KeyboardInterrupt as interruption:
        if store is None:
            raise
        status = getattr(interruption, "exit_status", 130)
        store.publish(partial := replace(conclude(store), exit_status=status))
        raise Interrupted(partial) from None
    store.publish(finished := conclude(store))
    return finished


def conclude(store: Store) -> Run:
    """Judges whatever attempts a run's folder holds."""
    results = []
    for index, job in enumerate(store.jobs):
        attempts = store.attempts(index)
        folder = str(store.job_folder(index)) if attempts else None
        results.append(replace(judge(job, attempts), directory=folder))
    manifest = store.manifest
    exit_status, exit_reason = outcome(results, manifest.strict, manifest.allow_oom)
    return Run(
        directory=str(store.directory),
        overrides=manifest.plan.overrides,
        provenance=manifest.provenance,
        exit_status=exit_status,
        exit_reason=exit_reason,
        jobs=tuple(results),
    )


def provenance() -> Provenance:
    return Provenance(
        created=datetime.now().astimezone().isoformat(timespec="milliseconds"),
        runner_version=runner.__version__,
        git_commit=host.git_commit(Path.cwd()),
        machine=host.describe(),
    )


def _thread_counts() -> list[int]:
    """What `threads=sweep` tries: up to 15, and the physical and usable core counts."""
    usable = host.usable_cores()
    return sorted({*range(1, min(usable, 16)), host.physical_cores(), usable})
