import json
import time
from dataclasses import replace
from itertools import chain, count, repeat

import psutil

from runner.core.launcher import Budget
from runner.core.measurement import Timing
from runner.prepare.commands import command_of
from runner.worker import live
from tests.execute.programs import AMPLE
from tests.jobs import TINY, job, launcher


def scripted(times_s):
    """A call that fills a warm-up window by itself, and reports the given times."""
    script = iter(times_s)
    return lambda: time.sleep(0.03) or Timing({"latency": next(script)}, 1)


def test_warm_up_lasts_until_timings_stop_falling():
    assert live.warm_up(scripted(chain([9, 5, 5, 3], repeat(3))), 60) == ((9, 5, 5, 3, 3, 3), True)


def test_warm_up_gives_up_at_its_limit():
    times_s, settled = live.warm_up(scripted(0.5**n for n in count()), 0.1)
    assert not settled
    assert len(times_s) <= 4


def test_a_budget_of_seconds_stops_at_100_000_calls_and_one_of_calls_does_not():
    instant = Timing({"latency": 1e-9}, 1)
    assert len(live.spend(Budget(1, 3600), lambda: instant)) == 100_000
    assert len(live.spend(Budget(100_001), lambda: instant)) == 100_001


def test_a_worker_runs_blocks_as_told_and_idles_without_cpu(bench):
    wide = bench.prepare(job(TINY | {"hidden": 256}, threads=2, batch_size=4))
    folder = bench.new_folder()
    worker = bench.supervisor.start(command_of(wide, folder), folder, AMPLE)
    counted = worker.run(Budget(3))
    before = psutil.Process(worker.pid).cpu_times()
    time.sleep(0.3)
    after = psutil.Process(worker.pid).cpu_times()
    start = time.perf_counter()
    timed = worker.run(Budget(1, 0.2))
    assert time.perf_counter() - start >= 0.2
    worker.stop()
    assert worker.wait().code == 0
    assert counted.units == [4, 4, 4]
    assert after.user + after.system - before.user - before.system < 0.025
    stored = json.loads((folder / "report.json").read_text())["times_s"]
    assert stored == counted.latencies_s + timed.latencies_s


def test_a_printed_command_works_by_hand_without_heavy_imports(bench):
    prepared, folder = bench.prepare(job()), bench.new_folder()
    command = command_of(prepared, folder)
    by_hand = replace(command, budget=None, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert bench.supervisor.run(by_hand, folder, AMPLE).code == 0
    assert launcher(prepared).read(prepared, folder).facts["calls"] >= 5
    imported = {line.rpartition("|")[2].strip() for line in bench.log.splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {"onnx", "torch", "psutil", "hydra", "pandas"}
