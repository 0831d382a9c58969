"""`runner calibrate NAME workload=...`: detect, search, measure, and write a SKU's file."""

import re
import shlex
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from runner.cli import run, search
from runner.core.errors import RunnerError
from runner.core.files import write_text
from runner.core.settings import Vendor
from runner.judge.search import winners
from runner.machine import devices, host
from runner.results.run import Run
from runner.results.sku_file import Case, sku_file
from runner.results.store import Store, to_yaml

_DEFAULTS = ("batch_size=range(1,1025)", "measure.repeats=5")
_VENDORS: dict[Vendor, dict[str, str]] = {
    "nvidia": {"provider": "cuda", "runtime": "cuda"},
    "amd": {"provider": "migraphx", "runtime": "migraphx"},
    "graphcore": {},
}


def main(args: Namespace) -> int:
    name, *overrides = args.words or [""]
    if not re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII):
        raise RunnerError("calibrate needs a plain name first: runner calibrate a100 workload=...")
    file = Path("conf/hardware", f"{name}.yaml")
    if not args.force and (taken := [f for f in (file, file.with_suffix(".yml")) if f.exists()]):
        raise RunnerError(f"{taken[0]} exists. Choose another name, or replace it with --force.")
    chosen = [word for word in overrides if word.startswith("hardware=")]
    if set(chosen) - {"hardware=cpu"}:
        raise RunnerError("calibrate detects the hardware. Only hardware=cpu can overrule it.")
    hardware = {"name": name, **_detect(accelerators=not chosen)}

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "hardware").mkdir()
        write_text(Path(folder, "hardware", file.name), to_yaml(hardware))
        words = [*_DEFAULTS, *overrides, f"hardware={name}"]
        planned, candidates = search.plan(words, [folder, *args.config_dir], args)
    done = search.execute(planned, candidates)
    if status := run.show(done, args.format):
        print(f"{file} was not written", file=sys.stderr)
        return status
    cases = list(_cases(done, args.maximize or "throughput"))
    file.parent.mkdir(parents=True, exist_ok=True)
    file.with_suffix(".yml").unlink(missing_ok=True)
    write_text(file, sku_file(hardware, cases, shlex.join(["runner", "calibrate", *args.words])))
    print(
        f"wrote {file}; try: runner hardware={name} workload={cases[0].workload}", file=sys.stderr
    )
    return 0


def _detect(accelerators: bool) -> dict[str, Any]:
    for vendor, software in _VENDORS.items() if accelerators else ():
        if found := devices.detect(vendor).devices:
            size = {"memory_gib": round(gib)} if (gib := found[0].memory_gib) else {}
            count = {"devices": len(found)} if vendor == "graphcore" else {}
            return {"vendor": vendor, "match": found[0].name, **size, **count, **software}
    return {"vendor": "cpu", "match": host.processor(), "provider": "cpu"}


def _cases(done: Run, metric: str) -> Iterator[Case]:
    store = Store.open(Path(str(done.directory)))
    assert store.manifest.plan.search is not None
    for won in filter(None, winners(store.manifest.plan.search, store.jobs, done.jobs)):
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
