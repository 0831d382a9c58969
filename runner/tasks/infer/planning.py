"""The half of `infer` that plans."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runner.core.errors import SettingError
from runner.core.job import Job
from runner.core.launcher import Command, Need
from runner.core.settings import Hardware
from runner.models.messages import Convert, ModelFile, Obtain
from runner.tasks.commands import (
    CHECKING_THREADS,
    briefly,
    budget_of,
    found,
    model_of,
    step,
    worker,
)
from runner.tasks.engine import Engine
from runner.tasks.figures import TIMINGS
from runner.tasks.infer.measurement import read as read
from runner.tasks.infer.messages import CheckModel, Infer, Loadable, Prepared
from runner.tasks.infer.options import InferOptions, options_of

OPTIONS: type = InferOptions
_CHECKED_BATCHES = 2


def metrics(job: Job) -> Sequence[str]:
    return (*TIMINGS, "output_error")


def shorten(job: Job) -> Job:
    return briefly(job)


def needs(job: Job) -> list[Need]:
    return []


def prepare(engine: Engine, job: Job, cache: Path) -> list[Command]:
    """Obtain, convert, check. Each order holds only what it needs, so jobs share them."""
    options, prepared = options_of(job), found(Prepared, job)
    steps = engine.obtain(job, Obtain(model_of(job), options.hints, str(cache), options.head))
    if (source := prepared.source) is None:
        return steps
    _require_fit(job, options, source)

    precision = job.precision or source.precision
    if precision in engine.converted and precision != source.precision:
        steps.append(step("runner.models.convert", Convert(source, precision, str(cache))))
        if prepared.converted is None:
            return steps
    if engine.device_count(job) or precision != "fp32":
        steps.append(_check(engine, job, source, prepared.converted or source))
    return steps


def command(engine: Engine, job: Job, folder: Path) -> Command:
    options, prepared = options_of(job), found(Prepared, job)
    model_of(job)
    if job.precision not in (
        None,
        *engine.precisions,
        prepared.source and prepared.source.precision,
    ):
        *others, last = engine.precisions
        cure = f"Choose {', '.join(others)} or {last}." if others else f"Choose {last}."
        problem = f"is {job.precision}, in which launcher={job.launcher} can't run a model"
        raise SettingError("precision", problem, cure)
    infer = Infer(
        Loadable(engine.order(job), prepared.model),
        precision=job.precision,
        batches=options.batches(job),
        max_warmup_s=options.max_warmup_seconds,
        profile=getattr(engine, "profile", False),
        answer_all=job.is_compared,
    )
    budget, threads = budget_of(job.measure), engine.blas_threads(job)
    return worker(job.python, "runner.tasks.infer.worker", infer, folder, budget, threads)


def _check(engine: Engine, job: Job, source: ModelFile, model: ModelFile) -> Command:
    # Neither rows nor threads change the answer, so a sweep over them is checked once.
    rows = job.batch_size if "batch_size" in model.fixed else 1
    job = replace(job, batch_size=rows, threads=CHECKING_THREADS)
    # On the CPU, because a GPU's fp32 may be TF32, and the original may not fit on it.
    on_cpu = replace(job, precision="fp32", hardware=Hardware("cpu", "cpu", provider="cpu"))
    is_lowered = job.precision not in (None, source.precision)
    order = CheckModel(
        Loadable(engine.for_check().order(job), model),
        Loadable(engine.for_reference().order(on_cpu), source) if is_lowered else None,
        replace(options_of(job).batches(job), samples=_CHECKED_BATCHES),
    )
    threads = engine.blas_threads(job)
    return worker(job.python, "runner.tasks.infer.check_placement", order, blas_threads=threads)


def _require_fit(job: Job, options: InferOptions, model: ModelFile) -> None:
    """Refuses in a sentence what would otherwise fail in a kernel, or be ignored."""
    for key, fixed in model.fixed.items():
        if (wanted := getattr(job, key)) not in (None, fixed.size):
            problem = (
                f"is {wanted}, but axis {fixed.axis} of {fixed.input} is fixed at {fixed.size}"
            )
            raise SettingError(key, problem, "Leave it unset, or make that axis dynamic.")
    if job.seq_len and not model.has_sequence:
        problem = f"is {job.seq_len}, but no input of the model has a sequence axis"
        raise SettingError("seq_len", problem, "Leave it unset, or use it in model.inputs.")
    if job.seq_len and model.max_seq_len and job.seq_len > model.max_seq_len:
        problem = f"is {job.seq_len}, but the model has only {model.max_seq_len} positions"
        raise SettingError("seq_len", problem)
    if options.average_seq_len and not model.has_mask:
        problem = "is set, but the model takes no mask that could mark the padding"
        cure = "Leave it unset, or name the mask with workload.input_mask_name."
        raise SettingError("workload.average_seq_len", problem, cure)
    if model.precision != "fp32" and job.precision not in (None, model.precision):
        problem = f"is {job.precision}, but the model is already {model.precision}"
        raise SettingError("precision", problem, "Leave it unset, or give the fp32 model.")
    options.batches(job)  # The average may not fit a seq_len that the model has just supplied.
