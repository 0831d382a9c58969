"""A job in the columns of ONNX Runtime's own bert_perf_test.py, for summary.tsv."""

from typing import Any

from runner.core.job import Job
from runner.core.result import Result

_FIGURES = {
    "Latency(ms)": "latency_mean",
    **{f"Latency_P{share}": f"latency_p{share}" for share in (50, 75, 90, 95, 99)},
    "Throughput(QPS)": "throughput",
}


def row(job: Job, result: Result) -> dict[str, Any]:
    samples = job.options["samples"]
    return {title: f"{result.metrics[name].value:.2f}" for title, name in _FIGURES.items()} | {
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
