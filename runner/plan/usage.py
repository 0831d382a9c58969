"""Refuses a setting that would be a mere label.

A launcher declares nothing here. A setting is passed on if a different value gives different
commands, or a refusal; that holds for a third party's launcher as it does for ours.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from runner.core.errors import SettingError
from runner.core.job import PASSED_ON, Job, Settings
from runner.core.launcher import FOLDER, Command, Launcher
from runner.core.settings import Runtime
from runner.plan.layer import Key

_CACHE = Path("<cache>")


def commands(launcher: Launcher, job: Job) -> list[Command]:
    """What the job would start. Raises if the launcher refuses it."""
    return [*launcher.prepare(job, _CACHE), launcher.command(job, Path(FOLDER))]


def differs(launcher: Launcher, other: Job, planned: list[Command]) -> bool:
    """Whether the launcher tells another job from the one that gave `planned`."""
    try:
        return commands(launcher, other) != planned
    except Exception:  # However it objects, it has looked at the value.
        return True


def check_passed_on(
    launcher: Launcher, job: Job, interpolated: set[Key], typed: Callable[[str], bool]
) -> None:
    """`typed` says whether a key was given on the command line."""
    planned = commands(launcher, job)
    for key, other in _variations(job, typed):
        parts = tuple(key.split("."))
        used = any(parts[: len(name)] == name[: len(parts)] for name in interpolated)
        if not used and not differs(launcher, other, planned):
            raise SettingError(
                key,
                f"has no effect on workload={job.workload} with launcher={job.launcher}",
                f"Leave it out, or hand it to the program as ${{{key}}}."
                if job.launcher == "command"
                else "Leave it out.",
            )


def _variations(job: Job, typed: Callable[[str], bool]) -> Iterator[tuple[str, Job]]:
    """For each key that the job sets, the job with another value there."""
    for key in PASSED_ON:
        if (value := getattr(job, key)) != getattr(Settings, key):
            other: Any = (
                ("fp16" if value == "fp32" else "fp32") if key == "precision" else value + 1
            )
            yield key, replace(job, **{key: other})
    for key in ("seconds", "iterations"):
        if value := getattr(job.measure, key):
            yield f"measure.{key}", replace(job, measure=replace(job.measure, **{key: value + 1}))
    if job.model:
        yield "model", replace(job, model=None)
    if job.runtime != Runtime():
        yield "runtime", replace(job, runtime=Runtime(python="<another>"))
    # A SKU names its provider for the launchers that have one, so only a typed one is a claim.
    if typed("hardware.provider"):
        yield "hardware.provider", replace(job, hardware=replace(job.hardware, provider=None))
    if typed("hardware.provider_options"):
        hardware = replace(job.hardware, provider_options={"<another>": ""})
        yield "hardware.provider_options", replace(job, hardware=hardware)
