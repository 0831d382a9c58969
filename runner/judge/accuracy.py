"""Both sides' accuracy, and the rows to which they gave different answers."""

from collections.abc import Sequence

from runner.core.answers import ANSWERS, Answers
from runner.core.job import Job
from runner.core.measurement import Attempt
from runner.core.result import Accuracy, ChangedRow

_MOST_ROWS = 1000


def compare_accuracy(jobs: Sequence[Job], attempts: Sequence[Sequence[Attempt]]) -> Accuracy | None:
    before, after = (next((a.metrics.get("accuracy") for a in side), None) for side in attempts)
    if before is None or after is None:
        return None
    if all(ANSWERS in job.facts for job in jobs):
        old, new = (Answers.unpacked(job.facts[ANSWERS]) for job in jobs)
        if old.dataset_sha256 == new.dataset_sha256 and len(old.given) == len(new.given):
            rows = [row for row, answer in enumerate(old.given) if answer != new.given[row]]
            named = (ChangedRow(old.place(n), old.name(n), new.name(n)) for n in rows[:_MOST_ROWS])
            return Accuracy(before.value, after.value, len(rows), tuple(named))
    return Accuracy(before.value, after.value)
