"""One timed call of a session, with nothing but the call on the clock."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any

import numpy as np
import onnxruntime as ort

from runner.core.errors import RunnerError
from runner.core.measurement import Answer
from runner.workloads.batches import Batch
from runner.workloads.outputs import answer


class Calls:
    """Feeds the batches in turn, and checks the outputs the first time that each is fed."""

    def __init__(self, session: ort.InferenceSession, batches: Sequence[Batch]) -> None:
        self._session = session
        self._batches = batches
        self._outputs = [output.name for output in session.get_outputs()]
        self._made = 0
        self.first_answer: Answer | None = None

    def __call__(self) -> float:
        rounds, index = divmod(self._made, len(self._batches))
        self._made += 1
        return self._time(index, check=rounds == 0)

    def _time(self, index: int, check: bool) -> float:
        run, names, batch = self._session.run, self._outputs, self._batches[index]
        start = perf_counter()
        outputs = run(names, batch)
        elapsed_s = perf_counter() - start
        if check:
            self._check(index, outputs)
        return elapsed_s

    def _check(self, index: int, outputs: Sequence[Any]) -> None:
        require_finite(self._session, outputs)
        self.first_answer = self.first_answer or answer(self._batches[index], outputs)


class BoundCalls(Calls):
    """Calls whose inputs are already on the device, and whose outputs stay there."""

    def __init__(
        self, session: ort.InferenceSession, batches: Sequence[Batch], device: tuple[str, int]
    ) -> None:
        super().__init__(session, batches)
        self._device = device
        self._binding = session.io_binding()
        self._on_device = [
            {name: ort.OrtValue.ortvalue_from_numpy(array, *device) for name, array in b.items()}
            for b in batches
        ]

    def _time(self, index: int, check: bool) -> float:
        binding = self._binding
        for name, value in self._on_device[index].items():
            binding.bind_ortvalue_input(name, value)
        for name in self._outputs:  # Anew, since an output's shape may depend on the data.
            binding.bind_output(name, *self._device)
        binding.synchronize_inputs()
        start = perf_counter()
        self._session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        elapsed_s = perf_counter() - start
        if check:
            self._check(index, binding.copy_outputs_to_cpu())
        return elapsed_s


def require_finite(session: ort.InferenceSession, outputs: Sequence[Any]) -> None:
    """A fast wrong answer is not a result."""
    for output, values in zip(session.get_outputs(), outputs, strict=True):
        if is_float_tensor(values) and not np.isfinite(values).all():
            raise RunnerError(f"output {output.name} holds NaN or infinity")


def is_float_tensor(output: object) -> bool:
    return isinstance(output, np.ndarray) and output.dtype.kind == "f"
