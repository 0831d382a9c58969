"""The measured inference worker. It needs only NumPy and ONNX Runtime."""

import platform
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

from runner.core.errors import RunnerError
from runner.core.files import stamp
from runner.core.inference import Infer, Report
from runner.workloads import live, profiles
from runner.workloads.batches import generate
from runner.workloads.calls import BoundCalls, Calls
from runner.workloads.program import carry_out, leave_report
from runner.workloads.session import device_of, explained, open_session, save_tuning_results


def main(args: list[str]) -> int:
    return carry_out(Infer, infer, args)


def infer(order: Infer) -> None:
    channel = live.connect()
    if order.model is None:
        raise RunnerError("this command was planned, but its model was never prepared")
    batches = generate(order.model.feeds, order.batches)
    if order.verbose:
        for name, values in batches[0].items():
            print(f"{name}: {values.dtype} {list(values.shape)}\n{values}", flush=True)

    start = time.perf_counter()
    session = open_session(order.model.path, order.session, "profile" if order.profile else None)
    load_s = time.perf_counter() - start
    if stamp(order.model.path) != order.model.stamp:
        raise RunnerError(f"{order.model.path} has changed since the run began")

    with explained("run the model"):
        if order.io_binding:
            call: Calls = BoundCalls(session, batches, device_of(order.session))
        else:
            call = Calls(session, batches)
        cold_s = call()
        warmup_s, settled = live.warm_up(call, order.max_warmup_s)
        times_s = live.serve(channel, call)

    facts = what_ran(session)
    if order.output_tuning_results:
        facts["tuning_results"] = str(
            save_tuning_results(session, Path(order.output_tuning_results))
        )
    nodes = profiles.take_nodes(Path(session.end_profiling())) if order.profile else []
    operators = profiles.operators(nodes, calls=1 + len(warmup_s) + len(times_s))
    timings = (load_s, cold_s, tuple(warmup_s), settled, tuple(times_s))
    report = Report(*timings, facts, call.first_answer, operators)
    leave_report(report)
    if times_s:
        median_ms = statistics.median(times_s) * 1000
        precision = order.precision or order.model.precision
        print(f"{len(times_s)} calls in {precision}, median {median_ms:.3f} ms")


def what_ran(session: ort.InferenceSession) -> dict[str, Any]:
    facts = {
        "python": platform.python_version(),
        "packages": {"onnxruntime": ort.__version__, "numpy": np.__version__},
        "provider": session.get_providers()[0],
    }
    if cuda := session.get_provider_options().get("CUDAExecutionProvider"):
        facts["tf32"] = cuda.get("use_tf32", "1") == "1"
    return facts
