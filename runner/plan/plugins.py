"""Loads the launcher that a `_target_` names."""

import importlib
import importlib.util
import json
import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from runner.core.errors import RunnerError, SettingError, suggest
from runner.core.job import Job
from runner.core.launcher import Command, Launcher, Need
from runner.core.measurement import SUPERVISOR_METRICS, Measurement
from runner.core.typed import parse, plain
from runner.plan.library import bundled

T = TypeVar("T")

_OURS = "runner.launchers"
_KEY = "launcher._target_"


class Plugin:
    """A launcher, held to its contract: whatever it gets wrong is a RunnerError that names it."""

    def __init__(self, options: Mapping[str, Any], import_dirs: tuple[str, ...]) -> None:
        arguments = dict(options)
        if not isinstance(target := arguments.pop("_target_", None), str) or "." not in target:
            raise SettingError(_KEY, "must name a class", "Write it as my_module.MyLauncher.")
        self._target, kind = target, _class(target, import_dirs)
        self.launcher: Launcher
        with self._blame("constructor"):
            is_typed = is_dataclass(kind)
            self.launcher = (
                parse(kind, arguments, "launcher") if is_typed else kind(**plain(arguments))
            )

    def options(self, workload: Mapping[str, Any]) -> type | None:
        with self._blame("options()"):
            return self.launcher.options(workload) if hasattr(self.launcher, "options") else None

    def metrics(self, job: Job) -> list[str] | None:
        with self._blame("metrics()"):
            return list(self.launcher.metrics(job)) if hasattr(self.launcher, "metrics") else None

    def shorten(self, job: Job) -> Job:
        with self._blame("shorten()"):
            shorten = getattr(self.launcher, "shorten", None)
            return _expect(Job, shorten(job)) if shorten else job

    def needs(self, job: Job) -> list[Need]:
        with self._blame("needs()"):
            return [_expect(Need, need) for need in self.launcher.needs(job)]

    def prepare(self, job: Job, cache: Path) -> list[Command]:
        with self._blame("prepare()"):
            return [_expect(Command, command) for command in self.launcher.prepare(job, cache)]

    def command(self, job: Job, folder: Path) -> Command:
        with self._blame("command()"):
            return _expect(Command, self.launcher.command(job, folder))

    def read(self, job: Job, folder: Path) -> Measurement:
        with self._blame("read()"):
            measured = _expect(Measurement, self.launcher.read(job, folder))
            for name, metric in measured.metrics.items():
                if not all(map(math.isfinite, (metric.value, *measured.series.get(name, ())))):
                    raise RunnerError(f"{name} is NaN or infinite")
            # What can't be stored must fail this job, not the run.
            return parse(Measurement, json.loads(json.dumps(plain(measured), allow_nan=False)))

    @contextmanager
    def _blame(self, part: str) -> Iterator[None]:
        try:
            yield
        except RunnerError:
            raise
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
            raise RunnerError(f"{self._target}'s {part} raised {problem}") from error


def launcher_of(job: Job) -> Plugin:
    return Plugin(job.launcher_options, job.import_dirs)


def require_metric(job: Job, name: str, key: str) -> None:
    """Refuses a metric's name, given under `key`, if the launcher says that it has no such one."""
    own = launcher_of(job).metrics(job)
    if own is not None and name not in (known := [*own, *SUPERVISOR_METRICS]):
        problem = f"names {name}, which workload={job.workload} does not measure"
        raise SettingError(key, problem, suggest(name, known))


def _expect(kind: type[T], value: object) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"it must give a {kind.__name__}, not {type(value).__name__}")
    return value


@cache
def _class(target: str, import_dirs: tuple[str, ...]) -> type:
    module, _, name = target.rpartition(".")
    try:
        found = _ours(module) if module.startswith(f"{_OURS}.") else _theirs(module, import_dirs)
        kind: type = getattr(found, name)
    except Exception as error:
        problem = f"names {target}, which can't be loaded: {type(error).__name__}: {error}"
        raise SettingError(_KEY, problem, "Install it, or put it beside conf/.") from error
    methods = ("needs", "prepare", "command", "read")
    if missing := [method for method in methods if not hasattr(kind, method)]:
        problem = f"names {target}, which has no {missing[0]}()"
        raise SettingError(_KEY, problem, f"A launcher has {', '.join(methods)}.")
    return kind


def _ours(module: str) -> ModuleType:
    # By location, so that a clone's launchers/ has the name that it has when installed, and so
    # that a launchers.py in the working directory can't take its place.
    if _OURS not in sys.modules:
        spec = importlib.util.spec_from_file_location(_OURS, bundled("launchers") / "__init__.py")
        assert spec is not None
        sys.modules[_OURS] = importlib.util.module_from_spec(spec)
    return importlib.import_module(module)


def _theirs(module: str, import_dirs: tuple[str, ...]) -> ModuleType:
    before = list(sys.path)
    sys.path[:0] = import_dirs
    try:
        return importlib.import_module(module)
    finally:
        # Last from now on: the module can import its neighbours later, but can't shadow ours.
        sys.path[:] = before + [folder for folder in import_dirs if folder not in before]
