"""The plain strategy: every job, until it has had the attempts that it is due."""

from runner.judge.jobs import remaining
from runner.schedule.session import Session


def sweep(session: Session) -> None:
    jobs = session.store.jobs
    attempts = [session.store.attempts(index) for index in range(len(jobs))]
    due = [remaining(job, done) for job, done in zip(jobs, attempts, strict=True)]
    total = sum(due)
    while waiting := [index for index, count in enumerate(due) if count]:
        for index in waiting:
            session.progress.expect(total)
            attempts[index].append(session.attempt(index))
            total -= due[index]
            due[index] = remaining(jobs[index], attempts[index])
            total += due[index]
