"""What every task makes of a report: its timings, and notes on whatever weakens them."""

import statistics
from collections.abc import Iterator, Sequence

from runner.core.errors import RunnerError
from runner.core.inference import Evidence, Report
from runner.core.job import Job
from runner.core.measurement import LATENCY_PERCENTILES, Metric

_PERCENTILES = (50, 75, 90, 95, 99)
TIMINGS = (
    *(f"latency_{name}" for name in ("mean", "cold", *(f"p{p}" for p in _PERCENTILES))),
    *("throughput", "load_time"),
)
# A percentile with fewer calls beyond it than this is little more than the slowest call.
_CALLS_BEYOND = 3


def percentile(ordered: Sequence[float], percent: float) -> float:
    """Interpolates linearly between the two nearest values, as NumPy does by default."""
    index, remainder = divmod((len(ordered) - 1) * percent, 100)
    low, high = ordered[int(index)], ordered[min(int(index) + 1, len(ordered) - 1)]
    return low + (high - low) * remainder / 100


def timings(report: Report, samples_per_call: int) -> dict[str, Metric]:
    if not report.times_s:
        raise RunnerError("the worker timed no calls")
    ordered_s = sorted(report.times_s)
    mean_s = statistics.fmean(ordered_s)
    latencies_s = {
        "mean": mean_s,
        **{f"p{percent}": percentile(ordered_s, percent) for percent in _PERCENTILES},
        "cold": report.cold_s,
    }
    return {
        "throughput": Metric(samples_per_call / mean_s, "samples/s", "higher"),
        **{f"latency_{name}": Metric(s * 1000, "ms", "lower") for name, s in latencies_s.items()},
        "load_time": Metric(report.load_s, "s", "lower"),
    }


def distribution(report: Report) -> dict[str, tuple[float, ...]]:
    ordered_s = sorted(report.times_s)
    times_ms = (round(percentile(ordered_s, percent) * 1000, 5) for percent in range(101))
    return {LATENCY_PERCENTILES: tuple(times_ms)}


def precision_notes(
    job: Job, precision: str, report: Report, evidence: Evidence | None
) -> Iterator[str]:
    if precision == "fp16" and evidence:
        if 0 < evidence.fp32_products < evidence.products:
            yield "fp16 is partly emulated: some products ran in fp32"
        elif evidence.fp32_products or (not evidence.products and job.hardware.provider == "cpu"):
            yield "fp16 is emulated: computed in fp32"
    if precision == "int8" and evidence and 0 < evidence.products == evidence.fp32_products:
        yield "int8 is storage only: every product ran in fp32"
    if precision == "fp32" and report.facts.get("tf32"):
        yield "fp32 products may use TF32"


def run_notes(job: Job, report: Report, evidence: Evidence | None) -> Iterator[str]:
    """On how the calls were timed, and where they ran."""
    calls = len(report.times_s)
    if weak := [p for p in _PERCENTILES if calls * (100 - p) < _CALLS_BEYOND * 100]:
        yield f"too few calls for p{weak[0]}{' and above' if weak[1:] else ''}"
    if not report.settled:
        yield "warm-up ended before timings settled"
    if (job.hardware.provider == "cpu") != (job.hardware.vendor == "cpu"):
        yield f"ran on the {job.hardware.provider} provider, not on {job.hardware.name}"
    if evidence:
        yield from _placement_notes(evidence, report.facts["provider"])
    if report.operators:
        yield "timed under the profiler"


def _placement_notes(evidence: Evidence, provider: str) -> Iterator[str]:
    total = sum(evidence.nodes.values())
    for other, nodes in evidence.nodes.items():
        if other != provider:
            name = other.removesuffix("ExecutionProvider")
            yield f"{nodes / total:.1%} of nodes ({nodes} of {total}) fell back to {name}"
