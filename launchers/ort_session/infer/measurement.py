"""From the inference worker's report to a measurement."""

from collections.abc import Iterator
from pathlib import Path

from runner.core.errors import RunnerError
from runner.core.inference import Report
from runner.core.job import Job
from runner.core.measurement import Measurement, Metric
from runner.core.settings import Check
from runner.core.typed import plain

from ...workers import read_report
from .. import figures
from .options import InferOptions
from .prepared import Prepared

_MAX_OUTPUT_ERROR = {"fp16": 0.02, "int8": 0.5}


def read_measurement(job: Job, options: InferOptions, folder: Path) -> Measurement:
    report, prepared = read_report(Report, folder), Prepared.of(job)
    if prepared is None or job.batch_size is None:
        raise RunnerError("the job was never prepared, so its model is unknown")
    metrics = figures.timings(report, job.batch_size)
    checks = []
    if prepared.evidence and (error := prepared.evidence.output_error) is not None:
        metrics["output_error"] = Metric(error, better="lower")
        limit = options.max_output_error or _MAX_OUTPUT_ERROR[prepared.model.precision]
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
    if prepared.evidence:
        facts["nodes"] = plain(prepared.evidence.nodes)
    notes = (
        *figures.precision_notes(job, prepared.model.precision, report, prepared.evidence),
        *_model_notes(prepared),
        *figures.run_notes(job, report, prepared.evidence),
    )
    return Measurement(
        metrics,
        series=figures.distribution(report),
        notes=notes,
        facts=facts,
        checks=tuple(checks),
        answer=report.answer,
        operators=report.operators,
    )


def _model_notes(prepared: Prepared) -> Iterator[str]:
    yield from prepared.source.notes
    if prepared.source.precision != "fp32":
        yield f"the model came as {prepared.source.precision}: no fp32 outputs to compare with"
    elif prepared.converted and prepared.evidence and prepared.evidence.output_error is None:
        yield "no floating-point output to compare with fp32"
