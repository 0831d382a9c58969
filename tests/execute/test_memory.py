"""A job's peak memory is its own, and its limit covers its whole tree."""

import sys

import pytest

from runner.core.launcher import Command
from runner.execute.memory import MemoryGauge
from runner.execute.supervisor import Limits, Supervisor
from tests.execute.programs import AMPLE, python, wait_for

SPIKE = python("b'x' * (200 << 20)")


def forks(before_mib: int, after_mib: int) -> Command:
    """Five processes that share `before_mib`, and then each fill `after_mib` of their own."""
    return python(f"""
        import os, time
        shared = b"x" * ({before_mib} << 20)
        for _ in range(4):
            if not os.fork():
                break
        own = b"x" * ({after_mib} << 20)
        open(f"{{os.getpid()}}.up", "w").close()
        time.sleep(120)
    """)


def test_a_spike_is_measured_and_not_passed_on_to_the_next_job(supervisor, new_folder):
    assert 200 < supervisor.run(SPIKE, new_folder(), AMPLE).peak_mib < 250
    assert (supervisor.run(python("pass"), new_folder(), AMPLE).peak_mib or 0) < 50


def test_a_small_job_inherits_the_peak_of_neither_runner_nor_guard(folder):
    ballast = b"x" * (200 << 20)
    with Supervisor() as supervisor:
        peak_mib = supervisor.run(Command(("sleep", "0.1")), folder, AMPLE).peak_mib
    del ballast
    assert peak_mib is None or 0 < peak_mib < 8


@pytest.mark.parametrize(("before_mib", "after_mib"), [(150, 0), (0, 30)])
def test_a_tree_is_summed_with_shared_pages_counted_once(supervisor, folder, before_mib, after_mib):
    job = supervisor.start(forks(before_mib, after_mib), folder, Limits(120, memory_gib=0.3))
    wait_for(lambda: len(list(folder.glob("*.up"))) == 5)
    gauge = MemoryGauge(limit_gib=None)
    gauge.sample([int(path.stem) for path in folder.glob("*.up")])
    job.kill()
    assert job.wait().cause == "killed"
    assert 150 < gauge.peak_mib < 220


def test_processes_that_each_fit_the_limit_can_break_it_together(supervisor, folder):
    outcome = supervisor.run(forks(0, 40), folder, Limits(120, memory_gib=0.125))
    assert outcome.cause == "memory"
    assert outcome.peak_mib > 128


def test_a_spike_breaks_the_limit_however_brief_it_is(supervisor, folder):
    assert supervisor.run(SPIKE, folder, Limits(120, memory_gib=0.19)).cause == "memory"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can adopt a daemon")
def test_a_daemons_memory_counts_against_its_own_job(supervisor, new_folder):
    limits = Limits(120, memory_gib=0.1)
    bystander = supervisor.start(Command(("sleep", "120")), new_folder(), limits)
    daemonises = python("""
        import os, time
        if not os.fork():
            os.setsid()
            if os.fork():
                os._exit(0)
            ballast = b"x" * (150 << 20)
        time.sleep(120)
    """)
    assert supervisor.run(daemonises, new_folder(), limits).cause == "memory"
    bystander.kill()
    assert bystander.wait().cause == "killed"
