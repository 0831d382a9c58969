"""Calls a model through an engine, with nothing but the call on the clock."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any, Protocol

from runner.core.errors import RunnerError
from runner.core.files import stamp
from runner.core.measurement import Answer, Timing
from runner.models.batches import Batch
from runner.tasks.infer.messages import Loadable
from runner.worker.outputs import Outputs, answer, checked


class Inference(Protocol):
    """The worker half of an engine. docs/engines.md has its optional methods too."""

    def load(self, path: str) -> None: ...

    def bind(self, inputs: Batch) -> None:
        """Takes the next call's inputs, off the clock."""

    def call(self) -> object:
        """Runs the model, and returns its outputs only once the device has finished."""

    def facts(self) -> dict[str, Any]:
        """Evidence of what ran."""


class Calls:
    """Feeds the batches in turn, and checks the outputs the first time that each is fed."""

    def __init__(self, subject: Loadable, batches: Sequence[Batch], rows: int = 1) -> None:
        if subject.model is None:
            raise RunnerError("this command was planned, but its model was never prepared")
        self._batches, self._rows, self._made = batches, rows, 0
        self.answers: list[Answer] = []
        self.engine: Inference = subject.engine.start()
        start = perf_counter()
        self.engine.load(subject.model.path)
        self.load_s = perf_counter() - start
        if stamp(subject.model.path) != subject.model.stamp:
            raise RunnerError(f"{subject.model.path} has changed since the run began")

    def __call__(self) -> Timing:
        rounds, index = divmod(self._made, len(self._batches))
        self._made += 1
        self.engine.bind(self._batches[index])
        call = self.engine.call
        start = perf_counter()
        result = call()
        elapsed_s = perf_counter() - start
        if rounds == 0:
            self.answers.append(answer(self._batches[index], self._outputs(result)))
        return Timing({"latency": elapsed_s}, self._rows)

    def outputs(self, batch: Batch) -> Outputs:
        self.engine.bind(batch)
        return self._outputs(self.engine.call())

    def _outputs(self, result: object) -> Outputs:
        return checked(self.engine.outputs(result) if hasattr(self.engine, "outputs") else result)
