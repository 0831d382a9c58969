"""Loads the launcher that a `_target_` names."""

import importlib
import importlib.util
import sys
from collections.abc import Mapping
from dataclasses import is_dataclass
from functools import cache
from types import ModuleType
from typing import Any, cast

from runner.core.errors import SettingError
from runner.core.job import Job
from runner.core.launcher import Launcher
from runner.core.typed import parse, plain
from runner.plan.library import bundled

_OURS = "runner.launchers"
_KEY = "launcher._target_"


def launcher_of(job: Job) -> Launcher:
    return instantiate(job.launcher_options, job.import_dirs)


def instantiate(options: Mapping[str, Any], import_dirs: tuple[str, ...]) -> Launcher:
    arguments = dict(options)
    if not isinstance(target := arguments.pop("_target_", None), str) or "." not in target:
        raise SettingError(_KEY, "must name a class", "Write it as my_module.MyLauncher.")
    kind = _class(target, import_dirs)
    if is_dataclass(kind):
        return cast(Launcher, parse(kind, arguments, "launcher"))
    try:
        return cast(Launcher, kind(**plain(arguments)))
    except TypeError as error:
        raise SettingError("launcher", f"keys don't fit {target}: {error}") from None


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
