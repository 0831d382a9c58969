"""The preparation step that answers every row of a labelled dataset once, untimed."""

from array import array
from pathlib import Path

from runner.core.answers import ANSWERS, Answers
from runner.core.errors import RunnerError
from runner.models.data.messages import NO_LABEL, PLACES
from runner.models.data.reader import Reader
from runner.tasks.infer.calls import Calls
from runner.tasks.infer.classes import class_count, top_answers
from runner.tasks.infer.messages import Score
from runner.worker.program import carry_out, leave_facts


def main(args: list[str]) -> int:
    return carry_out(Score, score, args)


def score(order: Score) -> None:
    assert order.subject.model is not None
    rows, size = order.rows, order.batches.batch_size or 1
    calls, given, right = Calls(order.subject, ()), array("i"), 0
    for batch, labels in Reader(rows, order.subject.model.feeds, order.batches).all():
        outputs = calls.outputs(batch)
        if (answers := top_answers(outputs, size, has_labels=True)) is None:
            return
        if not given and rows.top_label >= (count := class_count(outputs, size) or 1 << 31):
            raise RunnerError(
                f"the dataset has the label {rows.top_label}, but the model's classes are 0 to "
                f"{count - 1}. Number them from 0, or list them in order in workload.labels."
            )
        answers = answers[: len(labels)]
        right += int(((answers == labels) & (labels != NO_LABEL)).sum())
        given.extend(answers.tolist())
    facts: dict[str, object] = {"accuracy": right / rows.labelled}
    if order.keep_answers:
        file = Path(rows.folder, PLACES)
        places = file.read_text("utf-8", "replace").split("\n") if file.exists() else []
        facts[ANSWERS] = Answers(rows.sha256, given.tolist(), places, rows.classes).packed()
    leave_facts(facts)
