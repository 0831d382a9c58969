"""Measures work in ONNX Runtime sessions, in workers of our own.

`workload.task` chooses the module that does it. See docs/inference.md and docs/training.md.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Protocol

from runner.core.job import Job
from runner.core.launcher import Command, Need
from runner.core.measurement import Measurement
from runner.core.settings import Measure
from runner.core.typed import convert

from . import infer, train
from .keys import Keys


class Task(Protocol):
    """A module with a launcher's methods as functions."""

    OPTIONS: type

    def metrics(self, job: Job) -> Sequence[str]: ...
    def needs(self, keys: Keys, job: Job) -> list[Need]: ...
    def prepare(self, keys: Keys, job: Job, cache: Path) -> list[Command]: ...
    def command(self, keys: Keys, job: Job, folder: Path) -> Command: ...
    def read(self, job: Job, folder: Path) -> Measurement: ...


_TASKS: dict[str, Task] = {"infer": infer, "train": train}


@dataclass(frozen=True)
class OrtSession(Keys):
    def options(self, workload: Mapping[str, Any]) -> type:
        return _task(workload).OPTIONS

    def metrics(self, job: Job) -> Sequence[str]:
        return _task(job.options).metrics(job)

    def shorten(self, job: Job) -> Job:
        """A few calls show whether a job fits. In training, step 2 is the first full one."""
        if job.options["task"] == "train":
            options = {**job.options, "untimed_steps": 1}
            return replace(job, options=options, steps=2, measure=Measure(repeats=1))
        options = {**job.options, "max_warmup_seconds": 0.0}
        return replace(job, options=options, measure=Measure(iterations=2, repeats=1))

    def needs(self, job: Job) -> list[Need]:
        return _task(job.options).needs(self, job)

    def prepare(self, job: Job, cache: Path) -> list[Command]:
        return _task(job.options).prepare(self, job, cache)

    def command(self, job: Job, folder: Path) -> Command:
        return _task(job.options).command(self, job, folder)

    def read(self, job: Job, folder: Path) -> Measurement:
        return _task(job.options).read(job, folder)


def _task(workload: Mapping[str, Any]) -> Task:
    return _TASKS[convert(Literal[tuple(_TASKS)], workload.get("task", "infer"), "workload.task")]
