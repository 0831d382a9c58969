"""The two ends of a calibration: what this machine is, and the cases that a search found."""

from collections.abc import Iterator
from typing import Any

from runner.core.errors import RunnerError
from runner.core.result import Search
from runner.core.settings import Vendor
from runner.judge.search import winners
from runner.machine import devices, host
from runner.results.run import Run
from runner.results.sku_file import Case
from runner.results.store import Store

_SOFTWARE: dict[Vendor, dict[str, str]] = {
    "nvidia": {"provider": "cuda", "runtime": "cuda"},
    "amd": {"provider": "migraphx", "runtime": "migraphx"},
    "graphcore": {},
}


def detect(accelerators: bool) -> dict[str, Any]:
    """This machine, as a SKU's keys."""
    for vendor, software in _SOFTWARE.items() if accelerators else ():
        detection = devices.detect(vendor)
        if detection.problem and not detection.devices:
            raise RunnerError(f"{detection.problem}. To calibrate the CPU, add hardware=cpu.")
        if found := detection.devices:
            size = {"memory_gib": round(gib)} if (gib := found[0].memory_gib) else {}
            count = {"devices": len(found)} if vendor == "graphcore" else {}
            return {"vendor": vendor, "match": found[0].name, **size, **count, **software}
    return {"vendor": "cpu", "match": host.processor(), "provider": "cpu"}


def cases_of(store: Store, search: Search, done: Run) -> Iterator[Case]:
    metric = search.metric
    for won in filter(None, winners(search, store.jobs, done.jobs)):
        if metric not in won.metrics:
            raise RunnerError(f"{metric} was not measured. Name another metric with --maximize.")
        index = done.jobs.index(won)
        job = store.jobs[index]
        settings = {
            k: v for k, v in won.params.items() if k not in ("role", "hardware", "workload")
        }
        budget = {key: getattr(job.measure, key) for key in ("seconds", "iterations")}
        settings |= {f"measure.{key}": value for key, value in budget.items() if value}
        repeats = [a.metrics[metric].value for a in store.attempts(index) if a.status == "ok"]
        yield Case(job.workload, settings, metric, won.metrics[metric], repeats)
