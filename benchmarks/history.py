"""`runner history` on 10,000 stored jobs, against only parsing their JSON."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from ratios import report, sized, take_turns, wall_s

import runner

JOBS = sized(10_000, 20)
PARSING = (
    "import json, pathlib; [json.loads(f.read_text()) for f in pathlib.Path().rglob('*.json')]"
)


def store(folder: Path, results: dict, runs: int) -> None:
    job = results["jobs"][0]
    jobs = [job | {"params": job["params"] | {"batch_size": n}} for n in range(JOBS // runs)]
    for number in range(runs):
        job["metrics"]["throughput"]["value"] = 100 + number % 7
        run = folder / f"outputs/{number // 100}/{number}"
        run.mkdir(parents=True)
        (run / "results.json").write_text(json.dumps(results | {"jobs": jobs}, indent=1))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        real = runner.run(["measure.iterations=5", f"output_dir={name}"])
        for runs in (JOBS // 20, JOBS):
            folder = Path(name, str(runs))
            store(folder, json.loads(Path(real.directory, "results.json").read_text()), runs)
            times = take_turns(
                {
                    "history": partial(wall_s, [sys.executable, "-m", "runner", "history"], folder),
                    "json": partial(wall_s, [sys.executable, "-c", PARSING], folder),
                },
                rounds=3,
            )
            report(f"in {runs:,} runs", times["history"], times["json"], "s", "a few seconds")


if __name__ == "__main__":
    main()
