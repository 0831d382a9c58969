"""The rate at which an accelerator consumes samples, from a stored run."""

import json
from pathlib import Path

from runner.core.errors import SettingError
from runner.core.files import user_path


def stored_throughput(word: str) -> float:
    """Of the job in that folder, or of the fastest job of the run there."""
    path = user_path(word).resolve()
    folder = path.parent if path.is_file() else path
    run = next((run for run in (folder, folder.parent) if (run / "results.json").is_file()), None)
    if run is None or not folder.is_dir():
        problem = f"must be a rate above 0 or a finished run's folder, not {word!r}"
        raise SettingError("consumes", problem, "Give images/s, or a path such as outputs/latest.")
    try:
        return max(
            float(job["metrics"]["throughput"]["value"])
            for job in json.loads((run / "results.json").read_bytes())["jobs"]
            if job["status"] == "ok" and "throughput" in job["metrics"]
            if job["params"]["workload"] != "dataloader"
            if folder == run or Path(job["directory"]).name == folder.name
        )
    except (OSError, ValueError, LookupError, TypeError):
        cure = "Name a run that measured the accelerator, or give images/s."
        raise SettingError(
            "consumes", f"names {word}, which has no consumer's rate", cure
        ) from None
