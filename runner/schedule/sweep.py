"""The plain strategy: every job, until it has had the attempts that it is due."""

import random

from runner.judge.repeats import remaining
from runner.schedule.session import Session


def sweep(session: Session) -> None:
    jobs = session.store.jobs
    attempts = [session.store.attempts(index) for index in range(len(jobs))]
    due = [remaining(job, done) for job, done in zip(jobs, attempts, strict=True)]
    total = sum(due)
    order = random.Random(jobs[0].seed or 0) if any(count > 1 for count in due) else None
    while waiting := [index for index, count in enumerate(due) if count]:
        # One repeat of each job a round, so that drift doesn't pass for an effect of a swept key.
        if order:
            order.shuffle(waiting)
        for index in waiting:
            session.progress.expect(total)
            attempts[index].append(session.attempt(index))
            total -= due[index]
            due[index] = remaining(jobs[index], attempts[index])
            total += due[index]
