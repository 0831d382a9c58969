"""The worker half for inference: one ONNX Runtime session."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime as ort

from runner.core.measurement import Operator
from runner.models.batches import Batch
from runner.worker.messages import Placement

from . import profiles
from .messages import SessionSettings
from .session import device_of, explained, failure, open_session, save_tuning_results, what_ran


@dataclass
class Inference:
    session: SessionSettings
    profiling: bool = False
    io_binding: bool = False
    """Whether inputs are put on the device beforehand, and outputs stay there."""
    output_tuning_results: str | None = None
    verbose: bool = False

    def load(self, path: str) -> None:
        self._session = open_session(path, self.session, "profile" if self.profiling else None)
        self._names = [output.name for output in self._session.get_outputs()]
        self._binding = self._session.io_binding() if self.io_binding else None
        self._calls = 0

    def bind(self, inputs: Batch) -> None:
        if self.verbose and not self._calls:
            for name, values in inputs.items():
                print(f"{name}: {values.dtype} {list(values.shape)}\n{values}", flush=True)
        self._inputs = inputs
        self._calls += 1
        if binding := self._binding:
            device = device_of(self.session)
            with explained("run the model"):
                self._inputs = {
                    name: ort.OrtValue.ortvalue_from_numpy(values, *device)
                    for name, values in inputs.items()
                }
                for name, value in self._inputs.items():
                    binding.bind_ortvalue_input(name, value)
                for name in self._names:  # Anew, since an output's shape may depend on the data.
                    binding.bind_output(name, *device)
                binding.synchronize_inputs()

    def call(self) -> object:
        try:  # Not `explained`, whose cost would be on the clock.
            if self._binding is None:
                return self._session.run(self._names, self._inputs)
            self._session.run_with_iobinding(self._binding)
            return self._binding.synchronize_outputs()
        except Exception as error:
            raise failure("run the model", error) from error

    def outputs(self, result: Any) -> dict[str, Any]:
        values = self._binding.copy_outputs_to_cpu() if self._binding else result
        return dict(zip(self._names, values, strict=True))

    def facts(self) -> dict[str, Any]:
        facts = what_ran(self._session)
        if wanted := self.output_tuning_results:
            facts["tuning_results"] = str(save_tuning_results(self._session, Path(wanted)))
        return facts

    def profile(self, timed: Callable[[], int]) -> dict[str, Operator]:
        timed()  # The profiler has been on since the session began, so every call counts.
        return profiles.operators(self._nodes(), self._calls)

    def placement(self, call: Callable[[], object]) -> Placement:
        call()
        return profiles.placement(self._nodes(), self.session.provider)

    def _nodes(self) -> list[profiles.Node]:
        return profiles.take_nodes(Path(self._session.end_profiling()))
