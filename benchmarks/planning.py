"""Planning a sweep, against stock Hydra multirun with a task that does nothing."""

import sys
import tempfile
from pathlib import Path

from ratios import report, sized, take_turns, wall_s

EMPTY_TASK = """
import hydra

@hydra.main(version_base="1.3", config_path=".", config_name="config")
def task(config):
    pass

task()
"""


def sweep(jobs: int) -> list[str]:
    return ["-m", f"batch_size=range(1,{sized(jobs // 10, 1) + 1})", "seq_len=range(8,88,8)"]


def stock_hydra(folder: Path, jobs: int) -> float:
    (folder / "task.py").write_text(EMPTY_TASK)
    (folder / "config.yaml").write_text("batch_size: 1\nseq_len: 8\n")
    return wall_s([sys.executable, "task.py", *sweep(jobs)], folder)


def ours(folder: Path, jobs: int) -> float:
    return wall_s([sys.executable, "-m", "runner", "--dry-run", *sweep(jobs)], folder)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        times = take_turns(
            {
                "hydra": lambda: stock_hydra(folder, 1000),
                "1,000": lambda: ours(folder, 1000),
                "10,000": lambda: ours(folder, 10_000) / 10,
            },
            rounds=1,
        )
    report("Hydra's time over ours, 1,000 jobs", times["hydra"], times["1,000"], "s", ">= 15")
    report("time a job, 10,000 over 1,000", times["10,000"], times["1,000"], "ms", "about 1")


if __name__ == "__main__":
    main()
