"""The task `infer`: times a model's calls."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runner.core.errors import SettingError
from runner.core.inference import Convert, Examine, Infer, Obtain
from runner.core.job import Job
from runner.core.launcher import Command, Need
from runner.core.measurement import Measurement
from runner.core.typed import parse

from ...paths import absolute
from ...workers import EXAMINING_THREADS, budget_of, model_of, worker
from ..figures import TIMINGS
from ..keys import MPI_KEYS, Keys
from .measurement import read_measurement
from .options import InferOptions
from .prepared import Prepared, require_fit

OPTIONS: type = InferOptions
_EXAMINED_BATCHES = 2


def metrics(job: Job) -> Sequence[str]:
    return (*TIMINGS, "output_error")


def needs(keys: Keys, job: Job) -> list[Need]:
    return keys.session_needs(job)


def prepare(keys: Keys, job: Job, cache: Path) -> list[Command]:
    """Obtain, convert, examine. Each order holds only what it needs, so jobs share them."""
    options, prepared = _options(job), Prepared.of(job)
    obtain = Obtain(model_of(job), options.hints, str(cache), options.head)
    steps = [worker(sys.executable, "models.obtain", obtain)]
    if prepared is None:
        return steps
    require_fit(job, options, prepared.source)

    if job.precision in ("fp16", "int8") and job.precision != prepared.source.precision:
        convert = Convert(prepared.source, job.precision, str(cache))
        steps.append(worker(sys.executable, "models.convert", convert))
        if prepared.converted is None:
            return steps

    model = prepared.model
    if job.hardware.provider != "cpu" or prepared.converted or model.precision == "fp16":
        # Neither rows nor threads change the answer, so a sweep over them is examined once.
        rows = job.batch_size if "batch_size" in model.fixed else 1
        examine = Examine(
            model,
            original=prepared.source if prepared.converted else None,
            session=replace(keys.session(job), threads=EXAMINING_THREADS),
            batches=replace(options.batches(job), batch_size=rows, samples=_EXAMINED_BATCHES),
        )
        steps.append(worker(job.python, "examine", examine))
    return steps


def command(keys: Keys, job: Job, folder: Path) -> Command:
    options, prepared = _options(job), Prepared.of(job)
    keys.refuse(MPI_KEYS, job)
    if job.precision == "bf16" and not (prepared and prepared.source.precision == "bf16"):
        problem = "is bf16, to which ONNX Runtime has no converter"
        raise SettingError("precision", problem, "Choose fp32, fp16 or int8.")
    infer = Infer(
        model=prepared.model if prepared else None,
        precision=job.precision,
        session=keys.session(job),
        batches=options.batches(job),
        max_warmup_s=options.max_warmup_seconds,
        io_binding=keys.io_binding,
        output_tuning_results=absolute(job, keys.output_tuning_results),
        verbose=keys.verbose,
        profile=keys.profile,
    )
    return worker(job.python, "infer", infer, folder, budget_of(job.measure))


def read(job: Job, folder: Path) -> Measurement:
    return read_measurement(job, _options(job), folder)


def _options(job: Job) -> InferOptions:
    model_of(job)
    return parse(InferOptions, job.options, "workload")
