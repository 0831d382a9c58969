"""What every strategy works with: the supervisor, the run's folder and the attempts so far."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from runner.core.job import Job
from runner.core.measurement import Attempt
from runner.core.progress import Progress
from runner.execute.supervisor import Supervisor
from runner.machine import devices
from runner.results.store import Manifest, Store, run_folder
from runner.schedule import readiness
from runner.schedule.attempt import run_attempt
from runner.schedule.prepare import Prepared, Preparer
from runner.schedule.rehearsal import require_difference
from runner.schedule.runtimes import Runtimes


class Session:
    def __init__(self, supervisor: Supervisor, store: Store, progress: Progress) -> None:
        self.supervisor, self.store, self.progress = supervisor, store, progress

    def attempt(self, index: int, pair: int | None = None) -> Attempt:
        """Runs the job once more, and stores what happened."""
        job, folder = self.store.jobs[index], self.store.new_attempt(index)
        self.progress.started(job)
        try:
            attempt = replace(self.run(job, folder), pair=pair)
        except KeyboardInterrupt:
            self.store.save(folder, Attempt(status="interrupted", reason="the run was interrupted"))
            raise
        self.store.save(folder, attempt)
        self.progress.finished(job, attempt)
        return attempt

    def run(self, job: Job, folder: Path) -> Attempt:
        return run_attempt(self.supervisor, job, folder)


@contextmanager
def begin(manifest: Manifest, progress: Progress) -> Iterator[Session]:
    """Checks the machine and prepares every job. Only then does the run get a folder."""
    run_folder(manifest.plan)
    runtimes = Runtimes()
    assessments = readiness.assess(manifest.plan.jobs, runtimes)
    readiness.require_any(assessments)
    with Supervisor(progress.tick if progress.animated else None, progress.detail) as supervisor:
        _lock(supervisor, [each.job for each in assessments if not each.lacks], progress)
        with tempfile.TemporaryDirectory(prefix="runner-") as scratch:
            preparer = Preparer(supervisor, runtimes, Path(scratch), progress)
            prepared = [preparer.prepare(each) for each in assessments]
            for a, b in manifest.plan.pairs:  # An unset value may have proved to be the same.
                if not (prepared[a].outcome or prepared[b].outcome):
                    require_difference(prepared[a].job, prepared[b].job)
            store = _create_store(manifest, prepared)
        yield Session(supervisor, store, progress)


def _lock(supervisor: Supervisor, jobs: Sequence[Job], progress: Progress) -> None:
    supervisor.lock(
        sorted({name for job in jobs for name in devices.lock_names(job.hardware, job.devices)}),
        holder=f"a run of {jobs[0].workload} in {jobs[0].workdir} (process {os.getpid()})",
        wait_s=max(job.lock_timeout for job in jobs),
        on_wait=lambda obstacle: progress.say(f"waiting: {obstacle}"),
    )


def _create_store(manifest: Manifest, prepared: Sequence[Prepared]) -> Store:
    plan = replace(manifest.plan, jobs=tuple(each.job for each in prepared))
    store = Store.create(replace(manifest, plan=plan))
    for index, each in enumerate(prepared):
        if each.outcome:
            folder = store.new_attempt(index)
            if each.logs:
                shutil.copytree(each.logs, folder, symlinks=True, dirs_exist_ok=True)
            store.save(folder, each.outcome)
    return store
