"""What a job's figures depend on besides its settings, so that a resumed run can't mix them."""

from collections.abc import Iterator, Mapping
from typing import Any

from runner.core.job import Job
from runner.machine import host

_MODEL_FACTS = ("source.sha256", "checkpoint.sha256", "model_sha256")


def conditions(job: Job, releases: Mapping[str, str]) -> dict[str, str]:
    """Of a prepared job. Not the host's name or a device's serial: like machines will do."""
    found = {
        "the model's content" if key in _MODEL_FACTS else key: value[:12]
        for key, value in _hashes(job.facts)
    }
    if job.devices:
        found["the device"] = ", ".join(device.name for device in job.devices)
        found["the driver"] = job.devices[0].driver or "unknown"
    else:
        found["the processor"] = host.processor()
    return found | dict(releases)


def changes(before: Job, after: Job) -> Iterator[str]:
    """Nothing, unless both were prepared."""
    if before.conditions and after.conditions:
        for key in {**before.conditions, **after.conditions}:
            then, now = (job.conditions.get(key, "absent") for job in (before, after))
            if then != now:
                yield f"{key} was {then}, and is {now}"


def _hashes(facts: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in facts.items():
        if isinstance(value, Mapping):
            yield from _hashes(value, f"{prefix}{key}.")
        elif key.endswith("sha256") and isinstance(value, str):
            yield prefix + key, value
