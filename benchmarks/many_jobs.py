"""A sweep of trivial commands, against stock Hydra multirun, and resuming it once it is done."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from planning import stock_hydra, sweep
from ratios import report, take_turns, wall_s

WORKLOAD = "launcher: command\ncommand: ['true', '${batch_size}', '${seq_len}']\n"
RUNNER = [sys.executable, "-m", "runner"]


def ours(folder: Path, jobs: int, peaks_mib: list[float]) -> float:
    """Milliseconds a job. Adds the runner's peak memory to `peaks_mib`."""
    argv = [*RUNNER, "workload=nothing", f"output_dir=out{jobs}", *sweep(jobs)]
    began = os.times().elapsed
    quiet = subprocess.DEVNULL
    _, status, usage = os.wait4(
        subprocess.Popen(argv, cwd=folder, stdout=quiet, stderr=quiet).pid, 0
    )
    assert status == 0
    peaks_mib.append(usage.ru_maxrss / 1024)
    return (os.times().elapsed - began) / jobs * 1000


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "conf/workload").mkdir(parents=True)
        (folder / "conf/workload/nothing.yaml").write_text(WORKLOAD)
        small, large = [], []
        times = take_turns(
            {
                "hydra": lambda: stock_hydra(folder, 200) * 5,
                "100": lambda: ours(folder, 100, small),
                "1,000": lambda: ours(folder, 1000, large),
            },
            rounds=3,
        )
        planning = [*RUNNER, "workload=nothing", "--dry-run", *sweep(1000)]
        after = take_turns(
            {
                "resume": lambda: wall_s([*RUNNER, "resume", "out1000"], folder),
                "plan": lambda: wall_s(planning, folder),
            },
            rounds=3,
        )
    report("time a job, ours over Hydra's", times["1,000"], times["hydra"], "ms", "<= 0.2")
    report("time a job, 1,000 over 100", times["1,000"], times["100"], "ms", "about 1")
    report("peak memory, 1,000 over 100", large, small, "MiB", "about 1")
    report("resuming over planning", after["resume"], after["plan"], "s", "about 1")


if __name__ == "__main__":
    main()
