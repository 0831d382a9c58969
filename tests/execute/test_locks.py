"""Runs that want the same device take turns."""

import stat

import pytest

from runner.core.errors import RunnerError
from runner.execute.supervisor import Supervisor
from tests.execute.programs import AMPLE, python


@pytest.fixture
def rival():
    with Supervisor() as rival:
        yield rival


def never(obstacle):
    pytest.fail(f"had to wait: {obstacle}")


def test_the_wait_is_bounded_and_names_the_holder_once(supervisor, rival):
    rival.lock(["cuda/0"], "ada's nightly\x1b\n", 0, never)
    heard = []
    with pytest.raises(RunnerError, match=r"cuda/0 is in use by ada's nightly\. Gave up after 0.5"):
        supervisor.lock(["cuda/0"], "me", 0.5, heard.append)
    assert heard in ([], ["cuda/0 is in use by ada's nightly"])


def test_a_waiter_gets_the_device_when_the_holder_lets_go(supervisor, rival):
    rival.lock(["cpu"], "a rival with a long name", 0, never)
    supervisor.lock(["cpu"], "me", 60, lambda _: rival.lock((), "", 0, never))
    with pytest.raises(RunnerError, match=r"in use by me\."):
        rival.lock(["cpu"], "rival", 0, never)


def test_new_locks_replace_the_old(supervisor, rival):
    supervisor.lock(["a", "b"], "me", 0, never)
    supervisor.lock(["b", "c", "b"], "me", 0, never)
    rival.lock(["a"], "rival", 0, never)
    with pytest.raises(RunnerError, match="b is in use by me"):
        rival.lock(["b"], "rival", 0, never)


def test_two_runs_that_each_hold_what_the_other_wants_do_not_deadlock(supervisor, rival):
    rival.lock(["a"], "rival", 0, never)
    supervisor.lock(["b"], "me", 0, never)
    heard = []

    def let_the_rival_finish(obstacle):
        heard.append(obstacle)
        rival.lock(["a", "b"], "rival", 0, never)
        rival.lock((), "rival", 0, never)

    supervisor.lock(["b", "a"], "me", 60, let_the_rival_finish)
    assert heard == ["a is in use by rival"]


def test_a_run_that_gives_up_holds_nothing(supervisor, rival):
    rival.lock(["b"], "rival", 0, never)
    with pytest.raises(RunnerError, match="b is in use"):
        supervisor.lock(["a", "b"], "me", 0, never)
    rival.lock(["a"], "rival", 0, never)


def test_a_nested_run_inherits_its_parents_locks_and_no_others(supervisor, rival, folder):
    supervisor.lock(["cpu"], "outer", 0, never)
    rival.lock(["gpu0"], "rival", 0, never)
    nested = python("""
        from runner.execute.supervisor import Supervisor
        with Supervisor() as supervisor:
            supervisor.lock(["cpu", "gpu0"], "inner", 0, print)
    """)
    supervisor.run(nested, folder, AMPLE)
    assert "gpu0 is in use by rival" in (folder / "stderr.log").read_text()


def test_other_users_can_take_the_same_locks(supervisor, tmp_path):
    supervisor.lock(["cpu"], "me", 0, never)
    assert stat.S_IMODE((tmp_path / "locks").stat().st_mode) == 0o1777
    assert stat.S_IMODE((tmp_path / "locks/cpu.lock").stat().st_mode) == 0o666


def test_an_unusable_lock_folder_names_the_cure(supervisor, tmp_path):
    (tmp_path / "locks").write_text("a file")
    with pytest.raises(RunnerError, match=r"Not a directory.*Set RUNNER_LOCK_DIR"):
        supervisor.lock(["cpu"], "me", 0, never)
