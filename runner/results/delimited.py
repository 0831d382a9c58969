"""Results as CSV, and as the tab-separated summary of ONNX Runtime's bert_perf_test.py."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from typing import Any

from runner.core.job import Job
from runner.core.result import Result
from runner.results.run import Run, records

_LATENCIES = {"Latency(ms)": "latency_mean"} | {
    f"Latency_P{share}": f"latency_p{share}" for share in (50, 75, 90, 95, 99)
}


def to_csv(run: Run) -> str:
    return table(records(run), ",")


def to_summary(jobs: Sequence[Job], results: Sequence[Result]) -> str:
    """The measured inference jobs, fastest first. Empty if there is none."""
    measured = [
        (job, result)
        for job, result in zip(jobs, results, strict=True)
        if is_inference(job) and "latency_mean" in result.metrics
    ]
    measured.sort(key=lambda pair: pair[1].metrics["latency_mean"].value)
    return table([_summary_row(job, result) for job, result in measured], "\t")


def is_inference(job: Job) -> bool:
    is_ours = str(job.launcher_options["_target_"]).startswith("runner.launchers.ort_session.")
    return is_ours and "random_seq_len" in job.options


def _summary_row(job: Job, result: Result) -> dict[str, Any]:
    figures = _LATENCIES | {"Throughput(QPS)": "throughput"}
    samples = job.options["samples"]
    return {title: f"{result.metrics[name].value:.2f}" for title, name in figures.items()} | {
        "model": result.params["model"],
        "graph_optimization_level": job.launcher_options["opt_level"],
        "intra_op_num_threads": job.threads,
        "batch_size": job.batch_size,
        "sequence_length": job.seq_len,
        "test_cases": samples,
        "test_times": f"{result.facts['calls'] / samples:g}",
        "use_gpu": job.hardware.provider != "cpu",
        "use_io_binding": job.launcher_options["io_binding"],
        "average_sequence_length": job.options["average_seq_len"] or job.seq_len,
        "random_sequence_length": job.options["random_seq_len"],
    }


def table(rows: Sequence[dict[str, Any]], delimiter: str) -> str:
    text = io.StringIO()
    lines: Iterable[Iterable[Any]] = [*rows[:1], *(row.values() for row in rows)]
    csv.writer(text, delimiter=delimiter).writerows(map(_cell, line) for line in lines)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value)
    # A spreadsheet would run these as formulas.
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value
