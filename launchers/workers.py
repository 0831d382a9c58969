"""How a launcher starts one of our workers, and reads what it reported."""

import json
from pathlib import Path
from typing import TypeVar

from runner.core.errors import RunnerError, SettingError
from runner.core.inference import DEFAULT_BUDGET
from runner.core.job import Job
from runner.core.launcher import REPORT_FILE, Budget, Command, entry_point
from runner.core.settings import Measure, Model
from runner.core.typed import parse, plain

T = TypeVar("T")

DEFAULT_SEED = 3
EXAMINING_THREADS = 2
_ORDER_FILE = "order.json"
# A runtime that lacks a package fails on an import, before our own handler is in place.
_REASON = r"^(?:error|ModuleNotFoundError|ImportError): (.+)"


def worker(
    python: str, module: str, order: object, folder: Path = Path(), budget: Budget | None = None
) -> Command:
    """`module` is one of `runner.workloads`. With a budget, it is a live worker."""
    return Command(
        argv=(*entry_point(python, f"runner.workloads.{module}"), str(folder / _ORDER_FILE)),
        files={_ORDER_FILE: json.dumps(plain(order))},
        reason_pattern=_REASON,
        budget=budget,
    )


def budget_of(measure: Measure) -> Budget:
    if measure.iterations is None and measure.seconds is None:
        return DEFAULT_BUDGET
    return Budget(calls=measure.iterations or 1, seconds=measure.seconds or 0.0)


def model_of(job: Job) -> Model:
    if job.model is None:
        raise SettingError("model", "is not set", "Try model=bert_tiny, or a model's path.")
    return job.model


def seed_of(job: Job) -> int:
    return DEFAULT_SEED if job.seed is None else job.seed


def read_report(kind: type[T], folder: Path) -> T:
    try:
        return parse(kind, json.loads((folder / REPORT_FILE).read_bytes()))
    except (OSError, ValueError, SettingError) as error:
        raise RunnerError(f"the worker left no readable {REPORT_FILE}") from error
