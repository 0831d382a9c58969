"""What a figure was measured with, besides its settings, and how that differs between two."""

from collections.abc import Iterator, Mapping
from typing import Any

from runner.core.result import Provenance, Result


def of_result(result: Result, provenance: Provenance) -> dict[str, Any]:
    hashes = {name: value for name, value in result.facts.items() if name.endswith("_sha256")}
    packages = result.facts.get("packages")
    return {
        **{k: v for k, v in (result.machine or provenance.machine).items() if k != "slurm_job"},
        "device": ", ".join(device.name for device in result.devices),
        "driver": next((device.driver for device in result.devices), None),
        **(packages if isinstance(packages, Mapping) else {}),
        "runner_version": provenance.runner_version,
        "git_commit": provenance.git_commit,
        **{name: str(value)[:12] for name, value in hashes.items()},
    }


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    changed = [key for key in {**before, **after} if before.get(key) != after.get(key)]
    for key in changed:
        yield f"{key} differs: {before.get(key) or 'none'}, then {after.get(key) or 'none'}"
    if not changed:
        yield "nothing else that was recorded differs"
