"""Takes up a run where it stopped. Its strategy then finds out from the attempts what is due."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from runner.core.errors import RunnerError
from runner.core.measurement import Status
from runner.core.progress import Progress
from runner.judge.repeats import remaining, sift
from runner.results.store import Store
from runner.schedule.conditions import changes
from runner.schedule.session import Session, equip

FAILURES: tuple[Status, ...] = ("failed", "oom", "timeout", "skipped")


def unfinished(store: Store, failed: bool) -> list[int]:
    """The jobs that may run again. A missed expectation is a result, and is never among them."""
    found = []
    for index, job in enumerate(store.jobs):
        attempts = store.attempts(index)
        if any(attempt.status != "ok" for attempt in sift(job, attempts)[0]):
            found += [index] if failed else []
        elif job.side or job.step or remaining(job, attempts):  # Those leave it to their strategy.
            found.append(index)
    return found


@contextmanager
def reopen(
    store: Store, indices: Sequence[int], failed: bool, progress: Progress
) -> Iterator[Session]:
    """Prepares those jobs afresh, and changes nothing in the folder unless all is as it was."""
    jobs = list(store.jobs)
    fresh = [replace(jobs[index], facts={}, devices=(), conditions={}) for index in indices]
    with equip(fresh, progress) as (supervisor, preparer, prepared):
        pairs = list(zip(indices, prepared, strict=True))
        changed = dict.fromkeys(c for index, each in pairs for c in changes(jobs[index], each.job))
        if changed and any(a.status == "ok" for n in range(len(jobs)) for a in store.attempts(n)):
            listed = "".join(f"\n  - {change}" for change in changed)
            raise RunnerError(
                f"resuming {store.directory} would mix figures that can't be compared:{listed}\n"
                "  Put that back as it was, or start a new run."
            )
        store.withdraw()
        for index, each in pairs:
            jobs[index] = jobs[index] if each.outcome else each.job
            if failed:
                store.forget(index, FAILURES)
        store.set_jobs(jobs)
        session = Session(supervisor, preparer, store, progress)
        for index, each in pairs:
            session.record(index, each)
        yield session
