"""Starts any program, and reads its metrics by pattern or JSON key. See docs/programs.md."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from runner.core.errors import SettingError
from runner.core.job import Job
from runner.core.launcher import FOLDER, Command, Need
from runner.core.measurement import Measurement
from runner.core.paths import absolute
from runner.core.settings import Runtime
from runner.core.typed import parse

from .patterns import Source, read_metrics


@dataclass(frozen=True)
class Program:
    """The `workload.*` keys."""

    command: tuple[str, ...]
    cwd: str = "."
    env: Mapping[str, str] = field(default_factory=dict)
    metrics: Mapping[str, Source] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.command:
            raise SettingError("command", "is empty", "Write it as [python, train.py].")


@dataclass(frozen=True)
class AnyCommand:
    def options(self, workload: Mapping[str, Any]) -> type:
        return Program

    def metrics(self, job: Job) -> list[str]:
        return list(job.options["metrics"])

    def needs(self, job: Job) -> list[Need]:
        command = self.command(job, Path(FOLDER))
        program, cwd = command.argv[0], str(command.cwd)
        needs = [] if cwd.startswith(FOLDER) else [Need("folder", cwd, "workload.cwd")]
        # The runtime's interpreter may be yet to be built, and a workload's PATH is its own.
        if program != job.python and ("/" in program or "PATH" not in command.env):
            place = str(Path(cwd, program)) if "/" in program else program
            needs.append(Need("program", place, "the first word of workload.command"))
        return needs

    def prepare(self, job: Job, cache: Path) -> list[Command]:
        return []

    def command(self, job: Job, folder: Path) -> Command:
        program = parse(Program, job.options, "workload")
        first, *rest = (_within(folder, word) for word in program.command)
        if first in ("python", "python3") and job.runtime != Runtime():
            first = job.python
        # Python would hold its stdout back, and the two streams would lose their order.
        env = {"PYTHONUNBUFFERED": "1", **program.env}
        return Command(
            argv=(first, *rest),
            env={name: _within(folder, value) for name, value in env.items()},
            cwd=_within(folder, absolute(job, program.cwd or ".")),
        )

    def read(self, job: Job, folder: Path) -> Measurement:
        sources = {
            name: replace(source, file=source.file and _within(folder, source.file))
            for name, source in parse(Program, job.options, "workload").metrics.items()
        }
        return read_metrics(sources, folder, Path(str(self.command(job, folder).cwd)))


def _within(folder: Path, text: str) -> str:
    """The text with the attempt's folder where the user wrote ${folder}."""
    return text.replace(FOLDER, str(folder))
