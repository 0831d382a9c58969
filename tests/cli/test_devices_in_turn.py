import subprocess
import sys
from pathlib import Path

from tests.execute.programs import wait_for
from tests.standins.machine import pretend, uuid

WORKLOAD = "launcher: command\ntimeout: 60\ncommand: [sh, job.sh, '${batch_size}']"


def test_a_spread_sweep_runs_on_every_gpu_at_once_and_on_each_one_job_at_a_time(
    cli, write, monkeypatch, tmp_path
):
    pretend(monkeypatch, tmp_path, "nvidia", "Tesla V100", 16, count=2)
    write("conf/workload/mine.yaml", WORKLOAD)
    write(
        "job.sh",
        """\
        mkdir "$CUDA_VISIBLE_DEVICES" || exit 1
        touch began-$1
        until [ -e began-1 ] && [ -e began-2 ]; do sleep 0.05; done
        rmdir "$CUDA_VISIBLE_DEVICES"
        """,
    )
    done = cli(
        "hardware=v100", "hardware.spread=true", "workload=mine", "batch_size=1,2,3,4,5", "--json"
    )
    assert done.status == 0
    used = [job["devices"][0]["uuid"] for job in done.jobs]
    assert used == [uuid("nvidia", number) for number in (0, 1, 0, 1, 0)]
    assert "shared the host" in done.jobs[0]["notes"][0]


def test_a_cpu_cannot_be_spread_over(cli):
    done = cli("hardware.spread=true")
    assert (done.status, "is for GPUs" in done.err) == (2, True)


def test_a_second_run_waits_its_turn_and_a_nested_one_does_not(cli, write):
    write("conf/workload/mine.yaml", WORKLOAD)
    write(
        "job.sh",
        f"""\
        [ $1 = 1 ] || exit 0
        {sys.executable} -m runner workload=mine batch_size=2 lock_timeout=0 || exit 1
        touch holding
        until [ -e release ]; do sleep 0.05; done
        """,
    )
    start = [sys.executable, "-m", "runner", "workload=mine"]
    with subprocess.Popen([*start, "batch_size=1"]) as first:
        wait_for(Path("holding").exists)
        refused = cli("workload=mine", "batch_size=3", "lock_timeout=0")
        with subprocess.Popen(
            [*start, "batch_size=3"], stderr=subprocess.PIPE, text=True
        ) as second:
            assert any(f"(process {first.pid})" in line for line in second.stderr)
            Path("release").touch()
            second.communicate()
    assert (first.returncode, refused.status, second.returncode) == (0, 2, 0)
