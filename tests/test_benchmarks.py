"""Every benchmark still runs, at a toy size. No time is judged here."""

import subprocess
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "benchmarks"
SCRIPTS = sorted(file.name for file in FOLDER.glob("*.py") if "__main__" in file.read_text())


@pytest.mark.network
@pytest.mark.needs("hyperfine")
@pytest.mark.parametrize("script", SCRIPTS)
def test_a_benchmark_runs_to_its_figures(script, engines_python):
    done = subprocess.run(
        [engines_python, FOLDER / script, "--toy"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert "target" in done.stdout or "inconclusive" in done.stdout
