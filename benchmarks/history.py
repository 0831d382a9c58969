"""Loading 10,000 stored jobs, each a run of its own, against only parsing their JSON."""

import json
import sys
import tempfile
from pathlib import Path

from ratios import report, take_turns, wall_s

import runner

RUNS = 10_000
PARSING = (
    "import json, pathlib; [json.loads(f.read_bytes()) for f in pathlib.Path().rglob('*.json')]"
)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        real = runner.run(["measure.iterations=5", f"output_dir={folder / 'real'}"])
        results = json.loads(Path(real.directory, "results.json").read_text())
        for number in range(RUNS):
            results["jobs"][0]["metrics"]["throughput"]["value"] = 100 + number % 7
            copy = folder / f"copies/outputs/{number // 100}/{number}"
            copy.mkdir(parents=True)
            (copy / "results.json").write_text(json.dumps(results, indent=1))
        times = take_turns(
            {
                "history": lambda: wall_s(
                    [sys.executable, "-m", "runner", "history"], folder / "copies"
                ),
                "json": lambda: wall_s([sys.executable, "-c", PARSING], folder / "copies"),
            },
            rounds=3,
        )
    report("history over parsing alone", times["history"], times["json"], "s", "a few seconds")


if __name__ == "__main__":
    main()
