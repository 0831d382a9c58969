"""Linux's own calls and the psutil fall-back give the same answers."""

import os
import signal
import subprocess
import sys

import pytest

from runner.machine import processes

PARENT = """
import os, time
ballast = b"x" * (50 << 20)
if child := os.fork():
    print(child, flush=True)
time.sleep(120)
"""


@pytest.fixture(autouse=True, params=["native", "psutil"])
def either_way(request, monkeypatch):
    if request.param == "psutil":
        monkeypatch.setattr(processes, "LINUX", False)


@pytest.fixture
def pair():
    """The pids of a process in its own session and of its child."""
    env = {**os.environ, "NOT_COLOUR": "red", "COLOUR": "a=b"}
    argv = [sys.executable, "-c", PARENT]
    with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, start_new_session=True) as parent:
        yield parent.pid, int(parent.stdout.readline())
        os.killpg(parent.pid, signal.SIGKILL)


def test_a_family_is_found_from_its_root(pair):
    assert pair[0] in processes.wards(sessions=[pair[0]])
    assert processes.family(pair[:1]) == set(pair)
    assert processes.session(pair[1]) == pair[0]


def test_a_variable_is_found_by_its_whole_name(pair):
    assert processes.variable(pair[1], "COLOUR") == "a=b"
    assert processes.variable(pair[1], "OLOUR") is None


def test_shared_pages_count_in_full_only_as_resident_memory(pair):
    assert 50 < processes.resident(pair[0]).now_mib < 100
    assert 0 < processes.proportional_mib(pair[0]) < 50


def test_a_process_that_has_gone_has_nothing():
    with subprocess.Popen(["true"]) as gone:
        pass
    assert processes.family([gone.pid]) == {gone.pid}
    assert processes.resident(gone.pid) == (0, 0)
    assert processes.proportional_mib(gone.pid) == 0
    assert processes.variable(gone.pid, "PATH") is None
    assert not processes.is_running(gone.pid)
    assert not processes.send_signal([gone.pid], 0)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux binds threads to cores")
@pytest.mark.parametrize("either_way", ["native"], indirect=True)
def test_two_processes_come_to_share_one_core():
    with subprocess.Popen(["sleep", "60"]) as first, subprocess.Popen(["sleep", "60"]) as second:
        processes.share_a_core([first.pid, second.pid])
        cores = [os.sched_getaffinity(process.pid) for process in (first, second)]
        first.kill()
        second.kill()
    assert cores[0] == cores[1]
    assert len(cores[0]) == 1


@pytest.mark.skipif(
    len(getattr(os, "sched_getaffinity", str)(0)) < 2, reason="needs Linux, 2 cores"
)
@pytest.mark.parametrize("either_way", ["native"], indirect=True)
def test_a_pools_thread_is_kept_off_the_shared_core():
    program = (
        "import threading, time; threading.Thread(target=time.sleep, args=[60]).start(); print()"
    )
    with subprocess.Popen([sys.executable, "-uc", program], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        processes.share_a_core([process.pid], alone=True)
        threads = (int(name.rpartition("/")[2]) for name in processes.threads([process.pid]))
        main, other = map(os.sched_getaffinity, sorted(threads, key=lambda tid: tid != process.pid))
        process.kill()
    assert (len(main), other) == (1, os.sched_getaffinity(0) - main)
