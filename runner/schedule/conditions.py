"""What a job's figures depend on besides its settings, so that a resumed run can't mix them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from runner.core.job import Job
from runner.machine import host, runtimes

_MODEL = "the model's content"
_MODEL_FACTS = ("source.sha256", "checkpoint.sha256", "model_sha256")


def conditions(job: Job, releases: Mapping[str, str]) -> dict[str, str]:
    """Of a prepared job. Not the host's name or a device's serial: like machines will do."""
    found = {
        _MODEL if key in _MODEL_FACTS else key: value[:12] for key, value in _hashes(job.facts)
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


def sibling_changes(others: Iterable[Job], job: Job) -> Iterator[str]:
    """How the model or the runtime differs from what an earlier job of the same run found."""
    for other in others:
        if other.conditions and _sources(other) == _sources(job):
            yield from changes(_portable(other), _portable(job))
            return


def _sources(job: Job) -> object:
    return job.hardware.name, job.workload, job.launcher, job.model, job.runtime, job.paths


def _portable(job: Job) -> Job:
    """Without the conditions that may well differ between nodes, or between jobs."""
    kept = {k: v for k, v in job.conditions.items() if k.startswith((_MODEL, *runtimes.ARITHMETIC))}
    return replace(job, conditions=kept)


def _hashes(facts: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in facts.items():
        if isinstance(value, Mapping):
            yield from _hashes(value, f"{prefix}{key}.")
        elif key.endswith("sha256") and isinstance(value, str):
            yield prefix + key, value
