"""From the inference worker's report to metrics, and to notes on whatever weakens them."""

import json
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from runner.core.errors import RunnerError, SettingError
from runner.core.inference import REPORT_FILE, Evidence, Report
from runner.core.job import Job
from runner.core.measurement import Measurement, Metric
from runner.core.settings import Check
from runner.core.typed import parse, plain

from .options import InferOptions
from .prepared import Prepared

_PERCENTILES = (50, 75, 90, 95, 99)
METRICS = (
    *(f"latency_{name}" for name in ("mean", "cold", *(f"p{p}" for p in _PERCENTILES))),
    *("throughput", "load_time", "output_error"),
)
# A percentile with fewer calls beyond it than this is little more than the slowest call.
_CALLS_BEYOND = 3
_MAX_OUTPUT_ERROR = {"fp16": 0.02, "int8": 0.5}


def read_measurement(job: Job, options: InferOptions, folder: Path) -> Measurement:
    report, prepared = _read_report(folder), Prepared.of(job)
    if prepared is None or job.batch_size is None:
        raise RunnerError("the job was never prepared, so its model is unknown")
    metrics = _timings(report, job.batch_size)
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
    notes = [*_precision_notes(job, prepared, report), *_timing_notes(report)]
    if (job.hardware.provider == "cpu") != (job.hardware.vendor == "cpu"):
        notes.append(f"ran on the {job.hardware.provider} provider, not on {job.hardware.name}")
    if prepared.evidence:
        facts["nodes"] = plain(prepared.evidence.nodes)
        notes += _placement_notes(prepared.evidence, report.facts["provider"])
    if report.operators:
        notes.append("timed under the profiler")
    return Measurement(
        metrics,
        notes=tuple(notes),
        facts=facts,
        checks=tuple(checks),
        answer=report.answer,
        operators=report.operators,
    )


def percentile(ordered: Sequence[float], percent: float) -> float:
    """Interpolates linearly between the two nearest values, as NumPy does by default."""
    index, remainder = divmod((len(ordered) - 1) * percent, 100)
    low, high = ordered[int(index)], ordered[min(int(index) + 1, len(ordered) - 1)]
    return low + (high - low) * remainder / 100


def _read_report(folder: Path) -> Report:
    try:
        report = parse(Report, json.loads((folder / REPORT_FILE).read_bytes()))
    except (OSError, ValueError, SettingError) as error:
        raise RunnerError(f"the worker left no readable {REPORT_FILE}") from error
    if not report.times_s:
        raise RunnerError("the worker timed no calls")
    return report


def _timings(report: Report, batch_size: int) -> dict[str, Metric]:
    ordered_s = sorted(report.times_s)
    mean_s = statistics.fmean(ordered_s)
    latencies_s = {
        "mean": mean_s,
        **{f"p{percent}": percentile(ordered_s, percent) for percent in _PERCENTILES},
        "cold": report.cold_s,
    }
    return {
        "throughput": Metric(batch_size / mean_s, "samples/s", "higher"),
        **{f"latency_{name}": Metric(s * 1000, "ms", "lower") for name, s in latencies_s.items()},
        "load_time": Metric(report.load_s, "s", "lower"),
    }


def _timing_notes(report: Report) -> Iterator[str]:
    calls = len(report.times_s)
    if weak := [p for p in _PERCENTILES if calls * (100 - p) < _CALLS_BEYOND * 100]:
        yield f"too few calls for p{weak[0]}{' and above' if weak[1:] else ''}"
    if not report.settled:
        yield "warm-up ended before timings settled"


def _precision_notes(job: Job, prepared: Prepared, report: Report) -> Iterator[str]:
    precision, evidence = prepared.model.precision, prepared.evidence
    if precision == "fp16" and evidence:
        if 0 < evidence.fp32_products < evidence.products:
            yield "fp16 is partly emulated: some products ran in fp32"
        elif evidence.fp32_products or (not evidence.products and job.hardware.provider == "cpu"):
            yield "fp16 is emulated: computed in fp32"
    if precision == "int8" and evidence and 0 < evidence.products == evidence.fp32_products:
        yield "int8 is storage only: every product ran in fp32"
    if precision == "fp32" and report.facts.get("tf32"):
        yield "fp32 products may use TF32"
    if prepared.source.precision != "fp32":
        yield f"the model came as {precision}: no fp32 outputs to compare with"
    elif prepared.converted and evidence and evidence.output_error is None:
        yield "no floating-point output to compare with fp32"


def _placement_notes(evidence: Evidence, provider: str) -> Iterator[str]:
    total = sum(evidence.nodes.values())
    for other, nodes in evidence.nodes.items():
        if other != provider:
            name = other.removesuffix("ExecutionProvider")
            yield f"{nodes / total:.1%} of nodes ({nodes} of {total}) fell back to {name}"
