"""Starting a command, and what its folder holds afterwards."""

import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from runner.core import logs
from runner.core.launcher import Command
from runner.execute.supervisor import Supervisor
from tests.execute.programs import AMPLE, python, shell


@pytest.mark.parametrize(("script", "code"), [("true", 0), ("exit 7", 7), ("kill -9 $$", -9)])
def test_the_exit_code_or_signal_is_reported(supervisor, folder, script, code):
    outcome = supervisor.run(shell(script), folder, AMPLE)
    assert (outcome.code, outcome.cause, outcome.error) == (code, "exit", None)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (Command(("no-such-program",)), "No such file or directory: no-such-program"),
        (Command(("true",), cwd="/no/such/folder"), "/no/such/folder"),
        (Command(("./data",), files={"data": ""}), "Permission denied"),
        (Command(("echo", "a\0b")), "null byte"),
        (Command(()), "empty"),
        (Command(("true",), files={"../escaped": ""}), "outside the attempt's folder"),
    ],
)
def test_a_command_that_cannot_start_is_a_result(supervisor, new_folder, command, reason):
    outcome = supervisor.run(command, new_folder(), AMPLE)
    assert (outcome.code, outcome.cause) == (None, "error")
    assert reason in outcome.error
    assert supervisor.run(shell("true"), new_folder(), AMPLE).code == 0


def test_files_and_links_are_in_place_and_stdin_is_empty(supervisor, folder, tmp_path):
    (tmp_path / "data").write_text("linked\n")
    files, links = {"a/b/text": "écrit\n"}, {"c/link": str(tmp_path / "data")}
    supervisor.run(shell("cat a/b/text - c/link", files=files, links=links), folder, AMPLE)
    assert list(logs.lines(folder)) == ["écrit", "linked"]


def test_the_command_file_repeats_the_job_by_hand(supervisor, folder, tmp_path):
    (cwd := tmp_path / "it's here").mkdir()
    argv = ("sh", "-c", 'echo "$WORDS" "$1"; pwd -P', "sh", "$(date); *")
    supervisor.run(Command(argv, env={"WORDS": "a 'b'"}, cwd=str(cwd)), folder, AMPLE)
    by_hand = subprocess.check_output(["sh", folder / "command"], text=True)
    assert by_hand == (folder / "stdout.log").read_text() == f"a 'b' $(date); *\n{cwd}\n"


def test_a_job_gets_the_present_environment_but_not_an_outer_channel(
    supervisor, folder, monkeypatch
):
    monkeypatch.setenv("SET_LATE", "yes")
    monkeypatch.setenv("RUNNER_CHANNEL", "/outer")
    supervisor.run(shell('echo "$SET_LATE ${RUNNER_CHANNEL-unset}"'), folder, AMPLE)
    assert logs.last_line(folder) == "yes unset"


def test_a_job_does_not_inherit_ignored_or_blocked_signals(folder):
    handler = signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGCHLD])
    try:
        with Supervisor() as supervisor:
            job = supervisor.start(Command(("sleep", "30")), folder, AMPLE)
            assert os.getsid(job.pid) == job.pid
            os.kill(job.pid, signal.SIGUSR1)
            assert job.wait().code == -signal.SIGUSR1
    finally:
        signal.signal(signal.SIGUSR1, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def test_both_streams_are_read_back_in_the_order_they_were_written(supervisor, folder):
    speaks_in_turns = python("""
        import os, time
        for number, fd in enumerate([2, 1, 1, 2, 1, 2]):
            log = "stdout.log" if fd == 1 else "stderr.log"
            size = os.path.getsize(log)
            os.write(fd, b"%d\\n" % number)
            while os.path.getsize(log) == size:
                time.sleep(0.001)
    """)
    supervisor.run(speaks_in_turns, folder, AMPLE)
    assert list(logs.lines(folder)) == list("012345")
    assert (folder / "stderr.log").read_text() == "0\n3\n5\n"


def test_no_output_is_lost_when_a_job_exits_right_after_a_flood(supervisor, folder):
    supervisor.run(shell("head -c 5000000 /dev/zero; head -c 70000 /dev/zero >&2"), folder, AMPLE)
    assert (folder / "stdout.log").stat().st_size == 5_000_000
    assert (folder / "stderr.log").stat().st_size == 70_000


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_ends_that_job_only(supervisor, new_folder):
    outcome = supervisor.run(shell("yes", links={"stdout.log": "/dev/full"}), new_folder(), AMPLE)
    assert outcome.cause == "error"
    assert "No space left on device" in outcome.error
    assert supervisor.run(shell("echo fine"), new_folder(), AMPLE).code == 0


def test_the_guard_keeps_no_file_open_for_a_finished_job(supervisor, new_folder):
    def guards_files_after(jobs: int) -> int:
        for _ in range(jobs):
            supervisor.run(Command(("no-such-program",)), new_folder(), AMPLE)
            supervisor.run(shell("echo $PPID; echo >&2"), folder := new_folder(), AMPLE)
        return psutil.Process(int(logs.last_line(folder))).num_fds()

    assert guards_files_after(1) == guards_files_after(20)
