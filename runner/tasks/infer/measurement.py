"""From the inference worker's report to a measurement."""

from collections.abc import Iterator
from pathlib import Path

from runner.core.errors import RunnerError
from runner.core.job import Job
from runner.core.measurement import Measurement, Metric
from runner.core.settings import Check
from runner.models.messages import ModelFile
from runner.tasks import figures
from runner.tasks.commands import found, read_report
from runner.tasks.engine import Engine
from runner.tasks.infer.messages import Prepared
from runner.tasks.infer.options import options_of
from runner.worker.messages import Report

# bf16 keeps three bits fewer than fp16, so it errs eight times as much.
_MAX_OUTPUT_ERROR = {"fp16": 0.02, "bf16": 0.16, "int8": 0.5}


def read(engine: Engine, job: Job, folder: Path) -> Measurement:
    report, options, prepared = read_report(Report, folder), options_of(job), found(Prepared, job)
    if prepared.source is None or prepared.model is None or job.batch_size is None:
        raise RunnerError("the job was never prepared, so its model is unknown")
    precision = job.precision or prepared.model.precision
    metrics = figures.timings(report, job.batch_size)
    checks = []
    if prepared.output_error is not None:
        metrics["output_error"] = Metric(prepared.output_error, better="lower")
        limit = options.max_output_error or _MAX_OUTPUT_ERROR[precision]
        checks.append(Check(metric="output_error", below=limit))
    facts = {
        **report.facts,
        "model_sha256": prepared.model.sha256,
        "calls": len(report.times_s),
        "samples": options.samples,
        "warmup_calls": len(report.warmup_s),
    }
    if prepared.converted:
        facts["original_sha256"] = prepared.source.sha256
    if prepared.placement:
        facts["nodes"] = prepared.placement.nodes
    on_cpu = not engine.device_count(job)
    notes = (
        *figures.precision_notes(precision, report, prepared.placement, on_cpu),
        *_model_notes(prepared.source, precision, prepared.output_error),
        *figures.timing_notes(report),
    )
    series = figures.distribution(report)
    return Measurement(
        metrics,
        series,
        notes,
        facts,
        tuple(checks),
        report.answer,
        report.operators,
        report.later_answers,
    )


def _model_notes(source: ModelFile, precision: str, output_error: float | None) -> Iterator[str]:
    yield from source.notes
    if source.precision != "fp32":
        yield f"the model came as {source.precision}: no fp32 outputs to compare with"
    elif precision != "fp32" and output_error is None:
        yield "no floating-point output to compare with fp32"
