"""Our worker's median latency, against a bare `InferenceSession.run` loop on the same model.

A process keeps a speed of its own, so the two alternate in short blocks over many fresh pairs.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from ratios import report, take_turns

import runner
from runner.core.job import Job
from runner.core.launcher import Budget
from runner.execute.supervisor import Limits, Supervisor
from runner.plan.plugins import launcher_of
from runner.results.store import Store

PAIRS, BLOCKS, CALLS, SEQ_LEN = 16, 8, 15, 16

BARE = f"""
import sys, time, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(sys.argv[2])
session = onnxruntime.InferenceSession(sys.argv[1], options)
feed = {{i.name: numpy.ones((1, {SEQ_LEN}), numpy.int64) for i in session.get_inputs()}}
for _ in sys.stdin:
    times = []
    for _ in range({CALLS}):
        started = time.perf_counter()
        session.run(None, feed)
        times.append(time.perf_counter() - started)
    if options.intra_op_num_threads > 1:
        time.sleep(0.1)  # Until its idle threads have stopped spinning.
    print(times, flush=True)
"""


def pair(job: Job) -> tuple[float, float]:
    """The median latency of each side, in ms."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        supervisor = stack.enter_context(Supervisor())
        command = launcher_of(job).command(job, folder)
        argv = [sys.executable, "-c", BARE, job.facts["source"]["path"], str(job.threads)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        starts = {
            "ours": lambda: supervisor.start(command, folder, Limits(600)),
            "bare": lambda: stack.enter_context(subprocess.Popen(argv, **pipes)),
        }
        (worker,), (bare,) = take_turns(starts, rounds=1).values()

        def bare_block() -> list[float]:
            print(file=bare.stdin, flush=True)
            return json.loads(bare.stdout.readline())

        sides = {"ours": lambda: worker.run(Budget(CALLS)), "bare": bare_block}
        take_turns(sides, rounds=1)
        blocks = take_turns(sides, BLOCKS)
    ours, theirs = ([statistics.median(block) for block in blocks[side]] for side in sides)
    ratio = statistics.median(a / b for a, b in zip(ours, theirs, strict=True))
    bare_ms = statistics.median(theirs) * 1000
    return bare_ms * ratio, bare_ms


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        words = f"model=minilm seq_len={SEQ_LEN} threads=1,2 measure.iterations=1"
        jobs = Store.open(Path(runner.run(f"{words} output_dir={folder}").directory)).jobs
    for job in jobs:
        ours, bare = zip(*(pair(job) for _ in range(PAIRS)), strict=True)
        report(f"median latency, threads={job.threads}", ours, bare, "ms", "0.98 to 1.02")


if __name__ == "__main__":
    main()
