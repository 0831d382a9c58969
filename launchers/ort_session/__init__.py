"""Times a model in an ONNX Runtime session, in a worker of our own. See docs/inference.md."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from runner.core.errors import SettingError
from runner.core.inference import DEFAULT_BUDGET, Convert, Examine, Infer, Obtain, SessionSettings
from runner.core.job import Job
from runner.core.launcher import Budget, Command, Need, entry_point
from runner.core.measurement import Measurement
from runner.core.settings import Measure
from runner.core.typed import Bounds, parse, plain

from .measurement import METRICS, read_measurement
from .options import InferOptions
from .prepared import Prepared, require_fit

_ORDER_FILE = "order.json"
# A runtime that lacks a package fails on an import, before our own handler is in place.
_REASON = r"^(?:error|ModuleNotFoundError|ImportError): (.+)"
_EXAMINED_BATCHES = 2
_EXAMINING_THREADS = 2


@dataclass(frozen=True)
class OrtSession:
    """The `launcher.*` keys, and the commands that they lead to."""

    opt_level: Literal[0, 1, 2, 99] = 99
    io_binding: bool = False
    input_tuning_results: str | None = None
    output_tuning_results: str | None = None
    log_severity: Annotated[int, Bounds(0, 4)] = 2
    verbose: bool = False
    profile: bool = False

    def options(self, workload: Mapping[str, Any]) -> type:
        return InferOptions

    def metrics(self, job: Job) -> Sequence[str]:
        return METRICS

    def needs(self, job: Job) -> list[Need]:
        tuning = _resolve(self.input_tuning_results, job)
        files = [Need("file", tuning, "launcher.input_tuning_results")] if tuning else []
        provider = self._session(job).provider
        return [
            Need("devices", provider, count=int(provider != "cpu")),
            Need("provider", provider),
            *files,
        ]

    def prepare(self, job: Job, cache: Path) -> list[Command]:
        """Obtain, convert, examine. Each order holds only what it needs, so jobs share them."""
        options, prepared = _options(job), Prepared.of(job)
        assert job.model is not None
        obtain = Obtain(job.model, options.hints, str(cache))
        steps = [_command(sys.executable, "models.obtain", obtain)]
        if prepared is None:
            return steps
        require_fit(job, options, prepared.source)

        if job.precision in ("fp16", "int8") and job.precision != prepared.source.precision:
            convert = Convert(prepared.source, job.precision, str(cache))
            steps.append(_command(sys.executable, "models.convert", convert))
            if prepared.converted is None:
                return steps

        model = prepared.model
        if job.hardware.provider != "cpu" or prepared.converted or model.precision == "fp16":
            # Neither rows nor threads change the answer, so a sweep over them is examined once.
            rows = job.batch_size if "batch_size" in model.fixed else 1
            examine = Examine(
                model,
                original=prepared.source if prepared.converted else None,
                session=replace(self._session(job), threads=_EXAMINING_THREADS),
                batches=replace(options.batches(job), batch_size=rows, samples=_EXAMINED_BATCHES),
            )
            steps.append(_command(job.python, "examine", examine))
        return steps

    def command(self, job: Job, folder: Path) -> Command:
        options, prepared = _options(job), Prepared.of(job)
        if job.precision == "bf16" and not (prepared and prepared.source.precision == "bf16"):
            problem = "is bf16, to which ONNX Runtime has no converter"
            raise SettingError("precision", problem, "Choose fp32, fp16 or int8.")
        infer = Infer(
            model=prepared.model if prepared else None,
            precision=job.precision,
            session=self._session(job),
            batches=options.batches(job),
            max_warmup_s=options.max_warmup_seconds,
            io_binding=self.io_binding,
            output_tuning_results=_resolve(self.output_tuning_results, job),
            verbose=self.verbose,
            profile=self.profile,
        )
        return _command(job.python, "infer", infer, folder, _budget(job.measure))

    def read(self, job: Job, folder: Path) -> Measurement:
        return read_measurement(job, _options(job), folder)

    def _session(self, job: Job) -> SessionSettings:
        provider = job.hardware.provider
        if provider is None:
            problem = f"is not set for {job.hardware.name}, so ONNX Runtime can't use it"
            raise SettingError("hardware.provider", problem, "Set it, or choose another launcher.")
        if provider == "cpu" and job.hardware.provider_options:
            raise SettingError("hardware.provider_options", "has no effect on the cpu provider")
        provider_options = dict(job.hardware.provider_options)
        if provider == "tensorrt" and job.precision == "fp16":
            # Without this, TensorRT builds an fp32 engine even from an fp16 model.
            provider_options.setdefault("trt_fp16_enable", "True")
        return SessionSettings(
            provider,
            provider_options,
            threads=job.threads or 0,
            opt_level=self.opt_level,
            log_severity=self.log_severity,
            input_tuning_results=_resolve(self.input_tuning_results, job),
        )


def _options(job: Job) -> InferOptions:
    if job.model is None:
        raise SettingError("model", "is not set", "Try model=bert_tiny, or an ONNX file's path.")
    return parse(InferOptions, job.options, "workload")


def _command(
    python: str, worker: str, order: object, folder: Path = Path(), budget: Budget | None = None
) -> Command:
    return Command(
        argv=(*entry_point(python, f"runner.workloads.{worker}"), str(folder / _ORDER_FILE)),
        files={_ORDER_FILE: json.dumps(plain(order))},
        reason_pattern=_REASON,
        budget=budget,
    )


def _budget(measure: Measure) -> Budget:
    if measure.iterations is None and measure.seconds is None:
        return DEFAULT_BUDGET
    return Budget(calls=measure.iterations or 1, seconds=measure.seconds or 0.0)


def _resolve(path: str | None, job: Job) -> str | None:
    return str(Path(job.workdir) / Path(path).expanduser()) if path else None
