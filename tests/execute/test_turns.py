"""Jobs that are frozen in turn."""

import signal
import subprocess
import sys
import time
from itertools import groupby

import psutil
import pytest

from runner.execute.supervisor import Limits
from tests.execute.programs import AMPLE, FAMILY, family_in, python, survivors, wait_for

SPIN = "import time\nwhile time.process_time() < %s: pass\n"

# In a child with a session of its own, which a signal to the job's group would miss.
STAMPS = """
import os, time
if child := os.fork():
    raise SystemExit(os.waitpid(child, 0)[1])
os.setsid()
stamps = []
while time.process_time() < 0.3:
    stamps.append(time.monotonic())
    sum(range(2000))
print(*stamps)
"""


def sliced(supervisor, commands, folders, limits=AMPLE):
    sides = zip(commands, folders, strict=True)
    handles = [supervisor.start(*side, limits, frozen=True) for side in sides]
    supervisor.slice(handles)
    return [handle.wait() for handle in handles]


def test_only_one_tree_runs_at_a_time_and_each_has_its_own_clock(supervisor, new_folder):
    folders, began = [new_folder(), new_folder()], time.monotonic()
    exits = sliced(supervisor, [python(STAMPS)] * 2, folders)
    assert sum(each.wall_s for each in exits) <= time.monotonic() - began
    assert min(each.wall_s for each in exits) >= 0.3
    stamps = [(float(s), f) for f in folders for s in (f / "stdout.log").read_text().split()]
    changes = len(list(groupby(sorted(stamps), key=lambda stamp: stamp[1])))
    assert 2 < changes < len(stamps) / 20


def test_a_sleep_is_counted_in_full(supervisor, new_folder):
    napping = python("import time\nfor _ in range(4): time.sleep(0.1)")
    slept, _ = sliced(supervisor, [napping, python(SPIN % 1)], [new_folder(), new_folder()])
    assert (slept.wall_s >= 0.4, slept.waiting.idle_s > 0.1) == (True, True)


def test_a_timeout_counts_only_a_jobs_own_time(supervisor, new_folder):
    frozen = supervisor.start(python("pass"), new_folder(), Limits(1.5), frozen=True)
    assert supervisor.run(python(SPIN % 99), new_folder(), Limits(1.6)).cause == "timeout"
    supervisor.slice([frozen])
    assert (frozen.wait().cause, frozen.exit.wall_s < 1.5) == ("exit", True)


RUNNER = """
import sys
from pathlib import Path
from runner.core.launcher import Command
from runner.execute.supervisor import Limits, Supervisor
with Supervisor() as supervisor:
    sides = [Command((sys.executable, "-c", sys.argv[1]))] * 2, map(Path, sys.argv[2:])
    handles = [supervisor.start(*side, Limits(120), frozen=True) for side in zip(*sides)]
    supervisor.slice(handles)
    handles[0].wait()
"""


@pytest.mark.parametrize("victims", [["runner"], ["guard"], ["runner", "guard"]], ids=" and ".join)
def test_nothing_stays_frozen_whatever_is_killed(new_folder, victims):
    folders = new_folder(), new_folder()
    argv = [sys.executable, "-c", RUNNER, FAMILY + SPIN % 120, *folders]
    with subprocess.Popen(argv, stderr=subprocess.DEVNULL) as started:
        families = [family_in(folder) for folder in folders]
        for family in families:
            wait_for(lambda f=family: {psutil.Process(p).status() for p in f} == {"stopped"})
        both = {"runner": psutil.Process(started.pid), "guard": psutil.Process(family[-1]).parent()}
        for number in (signal.SIGSTOP, signal.SIGKILL):  # So that neither can clean up in between.
            for name in victims:
                both[name].send_signal(number)
    wait_for(lambda: not survivors([pid for family in families for pid in family]))
