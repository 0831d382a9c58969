import json
import time
from itertools import chain, count, repeat

import psutil

from runner.workloads import live
from tests.workloads.bench import TINY, job, launcher


def scripted(times_s):
    """A call that fills a warm-up window by itself, and reports the given times."""
    script = iter(times_s)
    return lambda: time.sleep(0.03) or next(script)


def test_warm_up_lasts_until_timings_stop_falling():
    assert live.warm_up(scripted(chain([9, 5, 5, 3], repeat(3))), 60) == ([9, 5, 5, 3, 3, 3], True)


def test_warm_up_gives_up_at_its_limit():
    times_s, settled = live.warm_up(scripted(0.5**n for n in count()), 0.1)
    assert not settled
    assert len(times_s) <= 4


def test_a_worker_runs_blocks_as_told_and_idles_without_cpu(bench):
    wide = bench.prepare(job(TINY | {"hidden": 256}, threads=2, batch_size=4))
    with bench.worker(wide) as (process, channel, _):
        assert channel.receive() == {"ready": True}
        channel.send(run=3, seconds=0.0)
        counted = channel.receive()["times_s"]
        before = psutil.Process(process.pid).cpu_times()
        time.sleep(0.3)
        after = psutil.Process(process.pid).cpu_times()
        start = time.perf_counter()
        channel.send(run=1, seconds=0.2)
        timed = channel.receive()["times_s"]
        assert time.perf_counter() - start >= 0.2
        channel.send(stop=True)
    assert len(counted) == 3
    assert after.user + after.system - before.user - before.system < 0.025
    assert json.loads((bench.folder / "report.json").read_text())["times_s"] == counted + timed


def test_a_printed_command_works_by_hand_without_heavy_imports(bench):
    prepared = bench.prepare(job())
    command = launcher(prepared).command(prepared, bench.new_folder())
    bench.finish(bench.start(prepared, command, {"PYTHONPROFILEIMPORTTIME": "1"}), command)
    assert launcher(prepared).read(prepared, bench.folder).facts["calls"] >= 5
    imported = {line.rpartition("|")[2].strip() for line in bench.log.splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {"onnx", "torch", "psutil", "hydra", "pandas"}
