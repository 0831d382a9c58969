"""Gives each job the interpreter for its measured code. See docs/runtimes.md."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from runner.core import logs
from runner.core.errors import RunnerError
from runner.core.job import Job
from runner.core.launcher import Command, Need, entry_point
from runner.core.progress import Progress
from runner.core.settings import Runtime
from runner.execute.supervisor import Limits, Supervisor
from runner.machine import runtimes
from runner.plan.plugins import launcher_of

T = TypeVar("T")

_BUILD_TIMEOUT_S = 3600.0
_OLDEST_FOR_WORKERS = (3, 10)
_CAUSE = r"^error: (.+)"


def planned(job: Job) -> Job:
    """The job as a dry run shows it. Starts nothing and writes nothing."""
    if job.hardware.runtime and runtimes.own_is_cpu_only():
        return _placed(_chosen(job, launcher_of(job).needs(job), lambda: ("cpu",)))
    return _placed(job)


def environment(job: Job) -> dict[str, str]:
    """Variables for the commands that run `job.python`. The SKU's and the launcher's own win."""
    return runtimes.isolation(job.runtime)


class Runtimes:
    """One run's view of the interpreters on this machine. It asks each question once."""

    def __init__(self) -> None:
        self._answers: dict[str, Any] = {}
        self._announced: set[str] = set()

    def lacks(self, job: Job, needs: Sequence[Need]) -> list[str]:
        """What is known to be wrong before anything is built, each with its cure."""
        return list(self._gaps(self._resolved(job, needs), needs))

    def provide(
        self, job: Job, needs: Sequence[Need], supervisor: Supervisor, progress: Progress
    ) -> Job:
        """The job with an interpreter that exists and meets its needs, or else RunnerError."""
        ready = self._resolved(job, needs)
        runtime, news = ready.runtime, []
        if job.runtime == Runtime() != runtime:
            missing = f"this Python has no {' or '.join(_wanted(needs))} provider"
            news.append(f"{missing}, so {job.hardware.name} uses {_title(runtime)}")
        if unbuilt := _is_unbuilt(runtime):
            contents = " ".join(runtimes.requirements(runtime))
            news.append(f"building a runtime once, in {runtimes.folder(runtime)}: {contents}")
        for line in news:
            if line not in self._announced:
                self._announced.add(line)
                progress.say(line)
        if unbuilt:
            progress.detail(f"building {_title(runtime)}")
            _build(runtime, supervisor)
        if gaps := list(self._gaps(ready, needs)):
            raise RunnerError("; ".join(gaps))
        return ready

    def releases(self, job: Job, needs: Sequence[Need]) -> dict[str, str]:
        """Those of the job's interpreter, if it uses one."""
        uses_one = job.runtime != Runtime() or any(n.kind in ("provider", "module") for n in needs)
        return self._ask(runtimes.releases, job) if uses_one else {}

    def _resolved(self, job: Job, needs: Sequence[Need]) -> Job:
        return _placed(_chosen(job, needs, lambda: self._ask(runtimes.providers, job)))

    def _gaps(self, job: Job, needs: Sequence[Need]) -> Iterator[str]:
        if obstacles := list(self._interpreter_gaps(job, needs)):
            yield from obstacles
        elif not _is_unbuilt(job.runtime):
            gaps = [self._provider_gap(job, n.name) for n in needs if n.kind == "provider"]
            gaps += [self._module_gap(job, n) for n in needs if n.kind == "module"]
            yield from filter(None, gaps)

    def _interpreter_gaps(self, job: Job, needs: Sequence[Need]) -> Iterator[str]:
        runtime, version = job.runtime, job.runtime.python_version
        for word in runtime.packages:
            if word.startswith("/") and not Path(word).is_file():
                yield f"{word} is missing: a wheel in runtime.packages"
        if runtime.python and not runtime.is_built:
            version = self._ask(runtimes.version, job)
            if version is None:
                cure = "set runtime.python to an interpreter, such as an environment's bin/python"
                yield f"{job.python} {_why_no_python(job.python)}: {cure}"
        for_worker = any(need.kind == "provider" for need in needs)
        if for_worker and version and tuple(map(int, version.split("."))) < _OLDEST_FOR_WORKERS:
            oldest = ".".join(map(str, _OLDEST_FOR_WORKERS))
            yield f"{_title(runtime)} is Python {version}: choose one with {oldest} or later"

    def _provider_gap(self, job: Job, name: str) -> str | None:
        if name == "cpu" and job.python == sys.executable:
            return None
        if name in (offered := self._ask(runtimes.providers, job)):
            return None
        if not offered and (error := self._ask(runtimes.import_error, job, "onnxruntime")):
            problem = f"can't import onnxruntime ({error})"
            if job.runtime.packages and error.startswith("ImportError") and name == "cpu":
                return f'{_title(job.runtime)} {problem}: a release before 1.19 needs "numpy<2" too'
        else:
            problem = f"has no {name} provider, only {', '.join(offered) or 'unknown ones'}"
        usual = job.hardware.runtime
        if usual and usual.name != job.runtime.name:
            cure = f"use runtime={usual.name}"
        else:
            cure = "choose a runtime that has it (`runner list` shows them) or set runtime.packages"
        return f"{_title(job.runtime)} {problem}: {cure}"

    def _module_gap(self, job: Job, need: Need) -> str | None:
        if not (error := self._ask(runtimes.import_error, job, need.name)):
            return None
        what = f"{need.name}, {need.purpose}" if need.purpose else need.name
        cure = "set runtime.python to an interpreter that has it"
        if job.runtime.is_built:
            cure = "add its package to runtime.packages"
        return f"{_title(job.runtime)} can't import {what} ({error}): {cure}"

    def _ask(self, probe: Callable[..., T], job: Job, *args: str) -> T:
        env = {**environment(job), **job.hardware.env}
        if (question := repr((probe, job.python, args, env))) not in self._answers:
            self._answers[question] = probe(job.python, *args, env)
        answer: T = self._answers[question]
        return answer


def _wanted(needs: Sequence[Need]) -> list[str]:
    return [need.name for need in needs if need.kind == "provider" and need.name != "cpu"]


def _chosen(job: Job, needs: Sequence[Need], offered: Callable[[], Sequence[str]]) -> Job:
    """The job with its SKU's runtime, if the user chose none and ours lacks the provider."""
    usual = job.hardware.runtime
    if usual and job.runtime == Runtime() and any(p not in offered() for p in _wanted(needs)):
        chosen = {key: usual.name if key == "runtime" else v for key, v in job.chosen.items()}
        return replace(job, runtime=usual, chosen=chosen)
    return job


def _placed(job: Job) -> Job:
    if not job.runtime.is_built:
        return job
    return replace(job, runtime=replace(job.runtime, python=runtimes.interpreter(job.runtime)))


def _is_unbuilt(runtime: Runtime) -> bool:
    return runtime.is_built and not Path(str(runtime.python)).exists()


def _title(runtime: Runtime) -> str:
    if runtime.name != Runtime.name:
        return f"runtime={runtime.name}"
    if runtime.packages:
        return f"runtime.packages=[{', '.join(runtime.packages)}]"
    if runtime.python_version:
        return f"runtime.python_version={runtime.python_version}"
    return f"runtime.python={runtime.python}" if runtime.python else "this Python"


def _why_no_python(program: str) -> str:
    if shutil.which(program):
        return "does not run as Python 3"
    if "/" not in program:
        return "is not on PATH"
    if Path(program).is_dir():
        return "is a folder"
    return "is not executable" if Path(program).exists() else "is missing"


def _build(runtime: Runtime, supervisor: Supervisor) -> None:
    folder = Path(str(runtime.python)).parents[1]
    draft = folder.with_name(f"{folder.name}.{os.urandom(4).hex()}.partial")
    argv = (
        *entry_point(sys.executable, "runner.machine.runtime_builder"),
        *(str(folder), str(draft), runtime.python_version or runtimes.OWN_VERSION),
        *runtimes.requirements(runtime),
    )
    with tempfile.TemporaryDirectory(prefix="runner-") as scratch:
        # In the user's folder, since variables such as UV_CACHE_DIR may hold relative paths.
        command = Command(argv, cwd=str(Path.cwd()))
        handle = supervisor.start(command, Path(scratch), Limits(_BUILD_TIMEOUT_S))
        try:
            ended = handle.wait()
        except KeyboardInterrupt:
            handle.kill()
            handle.wait()
            raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        if ended.cause == "exit" and ended.code == 0:
            return
        said = logs.search(Path(scratch), [_CAUSE]).get(_CAUSE) or logs.last_line(Path(scratch))
    if ended.cause == "timeout":
        said = f"it was not done after {_BUILD_TIMEOUT_S:g} s"
    if said and "ABI tag" in said:
        said += " Choose a Python that it has wheels for, as with runtime.python_version=3.11."
    raise RunnerError(
        f"could not build {_title(runtime)}: {ended.error or said or 'it was killed'}"
    )
