"""Runs launchers' untimed preparation, and fills each job's unset values from its facts."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from runner.core import logs
from runner.core.errors import RunnerError
from runner.core.files import cache_dir
from runner.core.job import PASSED_ON, Job
from runner.core.launcher import FACTS_FILE, REFUSED, Command
from runner.core.measurement import Attempt
from runner.core.progress import Progress
from runner.core.result import Slot
from runner.core.typed import plain
from runner.execute.diagnosis import diagnose
from runner.execute.supervisor import Limits, Supervisor
from runner.machine import host
from runner.plan.plugins import launcher_of
from runner.prepare.commands import on_hardware
from runner.prepare.preflight import Assessment
from runner.prepare.runtimes import Runtimes
from runner.results import fingerprint

# A job's `timeout` is for measuring. A download or a conversion may need far longer.
_LEAST_TIMEOUT_S = 3600.0


@dataclass(frozen=True)
class Prepared:
    """A job with its facts, or with the attempt that already decides it."""

    job: Job
    outcome: Attempt | None = None
    logs: Path | None = None
    conditions: Mapping[str, str] = field(default_factory=dict)

    def into(self, slot: Slot) -> Slot:
        return replace(slot, job=self.job, conditions=self.conditions)


@dataclass(frozen=True)
class _Step:
    folder: Path
    facts: dict[str, Any] = field(default_factory=dict)
    failure: Attempt | None = None


class Preparer:
    """Runs each distinct command once, in a folder of its own under `scratch`."""

    def __init__(
        self, supervisor: Supervisor, runtimes: Runtimes, scratch: Path, progress: Progress
    ) -> None:
        self._supervisor, self.runtimes = supervisor, runtimes
        self._scratch, self._progress = scratch, progress
        self._steps: dict[str, _Step] = {}

    def prepare(self, assessment: Assessment) -> Prepared:
        """Raises RunnerError if the job is refused."""
        job = assessment.job
        if assessment.lacks:
            reason = "; ".join(assessment.lacks)
            return Prepared(job, Attempt.unstarted("skipped", reason))
        launcher, done = launcher_of(job), set()
        needs = launcher.needs(job)
        job = self.runtimes.provide(job, needs, self._supervisor, self._progress)
        while True:
            commands = [on_hardware(job, c) for c in launcher.prepare(job, cache_dir())]
            new = {key: c for c in commands if (key := json.dumps(plain(c))) not in done}
            if not new:
                facts = {**job.facts, "packages": self.runtimes.releases(job, needs)}
                found = fingerprint.of({"cpu": host.processor()}, job.devices, facts)
                return Prepared(job, conditions=fingerprint.conditions(found))
            for key, command in new.items():
                done.add(key)
                if key not in self._steps:
                    self._steps[key] = self._run(job, command)
                if (step := self._steps[key]).failure:
                    return Prepared(job, step.failure, step.folder)
                job = _with_facts(job, step.facts)

    def _run(self, job: Job, command: Command) -> _Step:
        self._progress.detail(f"preparing {job.model.name if job.model else job.workload}")
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        unlimited = replace(job, timeout=max(job.timeout, _LEAST_TIMEOUT_S))
        ended = self._supervisor.run(command, folder, Limits(unlimited.timeout))
        if ended.cause == "exit" and ended.code == REFUSED:
            said = logs.last_line(folder) or f"launcher={job.launcher} refused the job"
            said = said.removeprefix("error: ")
            unnamed = job.model and job.model.name not in said
            raise RunnerError(f"model={job.model.name}: {said}" if job.model and unnamed else said)
        if failure := diagnose(unlimited, command, folder, ended):
            status, reason = failure[0], f"while preparing: {failure[1]}"
            return _Step(
                folder,
                failure=Attempt(status=status, reason=reason, started=False, command=command.argv),
            )
        file = folder / FACTS_FILE
        try:
            return _Step(folder, dict(json.loads(file.read_bytes())) if file.exists() else {})
        except (ValueError, TypeError) as error:
            problem = f"left a {FACTS_FILE} that is not a JSON object: {error}"
            raise RunnerError(f"launcher={job.launcher} {problem}") from None


def _with_facts(job: Job, facts: dict[str, Any]) -> Job:
    unset = {key: facts[key] for key in PASSED_ON if key in facts and getattr(job, key) is None}
    return replace(job, facts={**job.facts, **facts}, **unset)
