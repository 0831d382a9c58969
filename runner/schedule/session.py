"""What every strategy works with: the supervisor, the run's folder and the attempts so far."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from runner.core.job import Job
from runner.core.measurement import Attempt
from runner.core.progress import Progress
from runner.core.result import Candidates
from runner.execute.supervisor import Supervisor
from runner.machine import devices
from runner.results.store import Manifest, Store, run_folder
from runner.schedule import readiness
from runner.schedule.attempt import run_attempt
from runner.schedule.prepare import Prepared, Preparer
from runner.schedule.rehearsal import require_difference
from runner.schedule.runtimes import Runtimes

_DISK_FULL = os.strerror(errno.ENOSPC)


@dataclass(frozen=True)
class Session:
    supervisor: Supervisor
    preparer: Preparer
    store: Store
    progress: Progress

    def attempt(self, index: int, pair: int | None = None) -> Attempt:
        """Runs the job once more, and stores what happened."""
        job, folder = self.store.jobs[index], self.store.new_attempt(index)
        self.progress.started(job)
        try:
            attempt = replace(self.run(job, folder), pair=pair)
        except KeyboardInterrupt:
            self.store.save(folder, Attempt(status="interrupted", reason="the run was interrupted"))
            raise
        if _DISK_FULL in (attempt.reason or ""):  # No result of the job's, so it stays unfinished.
            raise OSError(errno.ENOSPC, _DISK_FULL, str(folder))
        self.store.save(folder, attempt)
        self.progress.finished(job, attempt)
        return attempt

    def run(self, job: Job, folder: Path) -> Attempt:
        return run_attempt(self.supervisor, job, folder)

    def record(self, index: int, prepared: Prepared) -> None:
        """Stores the outcome of a job that was skipped, or whose preparation failed."""
        if prepared.outcome:
            folder = self.store.new_attempt(index)
            if prepared.logs:
                shutil.copytree(prepared.logs, folder, symlinks=True, dirs_exist_ok=True)
            self.store.save(folder, prepared.outcome)


@contextmanager
def begin(manifest: Manifest, progress: Progress, candidates: Candidates | None = None) -> Iterator[Session]:
    """Checks the machine and prepares every job. Only then does the run get a folder."""
    run_folder(manifest.plan)
    with equip(manifest.plan.jobs, progress) as (supervisor, preparer, prepared):
        for a, b in manifest.plan.pairs:  # An unset value may have proved to be the same.
            if not (prepared[a].outcome or prepared[b].outcome):
                require_difference(prepared[a].job, prepared[b].job)
        plan = replace(manifest.plan, jobs=tuple(each.job for each in prepared))
        store = Store.create(replace(manifest, plan=plan), candidates)
        session = Session(supervisor, preparer, store, progress)
        for index, each in enumerate(prepared):
            session.record(index, each)
        yield session


@contextmanager
def equip(
    jobs: Sequence[Job], progress: Progress
) -> Iterator[tuple[Supervisor, Preparer, list[Prepared]]]:
    """Takes the jobs' devices and prepares the jobs. Raises if none of them can run here."""
    runtimes = Runtimes()
    assessments = readiness.assess(jobs, runtimes)
    readiness.require_any(assessments)
    with (
        tempfile.TemporaryDirectory(prefix="runner-") as scratch,
        Supervisor(progress.tick if progress.animated else None, progress.detail) as supervisor,
    ):
        _lock(supervisor, [each.job for each in assessments if not each.lacks], progress)
        preparer = Preparer(supervisor, runtimes, Path(scratch), progress)
        yield supervisor, preparer, [preparer.prepare(each) for each in assessments]


def _lock(supervisor: Supervisor, jobs: Sequence[Job], progress: Progress) -> None:
    supervisor.lock(
        sorted({name for job in jobs for name in devices.lock_names(job.hardware, job.devices)}),
        holder=f"a run of {jobs[0].workload} in {jobs[0].workdir} (process {os.getpid()})",
        wait_s=max(job.lock_timeout for job in jobs),
        on_wait=lambda obstacle: progress.say(f"waiting: {obstacle}"),
    )
