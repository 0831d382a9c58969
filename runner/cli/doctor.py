"""`runner doctor`: what this machine has, and what each SKU still needs. It changes nothing."""

import json
import os
import shutil
import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any, get_args

from runner import api
from runner.core.errors import RunnerError
from runner.core.job import Job
from runner.core.settings import PATHS, Provider
from runner.core.typed import plain
from runner.machine import devices, host, interpreters
from runner.machine.vendors import DRIVERS
from runner.plan.catalog import Catalog
from runner.plan.layer import COMMAND_LINE, Setting, split
from runner.plan.library import Library
from runner.plan.overrides import spell
from runner.prepare import preflight
from runner.report import formatting

_PROGRAMS = ("mpirun", "poprun", "amd-smi", "rocm-smi", "gc-info")
_INFERENCE = "bert_infer"
_LABEL_WIDTH = 14
_ADVICE = (
    "Set a path as paths.NAME=FOLDER, or in the variable shown. --dry-run shows any job's "
    "commands here, and hardware.verify=false skips the check of its devices."
)


@dataclass(frozen=True)
class Finding:
    """One workload on one SKU, or with no workload a SKU whose file can't be read."""

    hardware: str
    workload: str | None
    lacks: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def main(args: Namespace) -> int:
    for word in args.words:
        if not word.startswith("hardware="):
            raise RunnerError(f"`runner doctor` takes only hardware=NAME, not {word}")
    library = Library.open(args.config_dir)
    asked = [name for word in args.words for name in word.partition("=")[2].split(",")]
    skus = dict.fromkeys(_option(library, name) for name in asked) or library.options("hardware")
    findings = _examine(library, list(skus), args.config_dir)
    survey = devices.Survey()
    found = {vendor: survey.detect(vendor) for vendor in DRIVERS}
    here = _inventory(args.config_dir)
    if args.format == "json":
        rows = [{**plain(finding), "ready": not finding.lacks} for finding in findings]
        print(json.dumps({**here, "devices": plain(found), "workloads": rows}, indent=1))
        return 0
    by_maker = {DRIVERS[vendor].MAKER: detection for vendor, detection in found.items()}
    print(*_machine_lines(here, by_maker), sep="\n")
    for sku in skus:
        print("", *_sku_lines(sku, [f for f in findings if f.hardware == sku]), sep="\n")
    if any(finding.lacks for finding in findings):
        print(f"\n{_wrapped('', _ADVICE)}")
    return 0


def _option(library: Library, name: str) -> str:
    """A name that is no SKU's is a wrong command. A broken file is only a finding."""
    if name in library.options("hardware"):
        return name
    return Catalog(library).get(Setting(("hardware",), name, COMMAND_LINE))[0]


def _examine(library: Library, skus: Sequence[str], config_dirs: Sequence[str]) -> list[Finding]:
    planned: list[tuple[Finding, Sequence[Job]]] = []
    for sku in skus:
        try:
            workloads = _workloads(library, sku)
        except RunnerError as error:
            planned.append((Finding(sku, None, (str(error),)), ()))
            continue
        for workload in workloads:
            choice = [spell(("hardware",), sku), spell(("workload",), workload)]
            try:
                planned.append((Finding(sku, workload), api.plan(choice, config_dirs).jobs))
            except RunnerError as error:
                planned.append((Finding(sku, workload, (str(error),)), ()))
    # All in one call, which asks each driver and each interpreter once.
    assessments = iter(preflight.assess([job for _, jobs in planned for job in jobs]))
    findings = []
    for finding, jobs in planned:
        own = [next(assessments) for _ in jobs]
        lacks = dict.fromkeys(gap for each in own for gap in each.lacks)
        notes = dict.fromkeys(note for each in own for note in each.job.notes)
        findings.append(replace(finding, lacks=(*finding.lacks, *lacks), notes=tuple(notes)))
    return findings


def _workloads(library: Library, sku: str) -> list[str]:
    _, layer = Catalog(library).get(Setting(("hardware",), sku, COMMAND_LINE))
    providers = [setting.value for setting in layer if setting.key == ("hardware", "provider")]
    entries = [s.key[0] for s in split(layer, ("hardware", "workloads"))[0] if s.key]
    infers = (providers and providers[-1]) or not entries
    return list(dict.fromkeys([_INFERENCE, *entries] if infers else entries))


def _inventory(config_dirs: Sequence[str]) -> dict[str, Any]:
    paths = {name: os.environ.get(_variable(name)) or None for name in PATHS}
    with suppress(RunnerError):  # The user's own defaults may set them, or be broken.
        paths |= api.plan([], config_dirs).jobs[0].paths
    wheels = metadata.packages_distributions().get("onnxruntime", [])
    return {
        "host": host.describe(),
        "interpreter": sys.executable,
        "onnxruntime": {wheel: metadata.version(wheel) for wheel in wheels},
        "providers": _providers(),
        "programs": {name: shutil.which(name) for name in _PROGRAMS},
        "paths": paths,
    }


def _providers() -> list[str]:
    with suppress(RunnerError):
        full_names = interpreters.ask(
            sys.executable, "onnxruntime", "module.get_available_providers()"
        )
        names = (name.removesuffix("ExecutionProvider").lower() for name in full_names)
        return [name for name in names if name in get_args(Provider)]
    return []


def _machine_lines(here: dict[str, Any], found: dict[str, devices.Detection]) -> Iterator[str]:
    machine = here["host"]
    cores = f"{machine['usable_cores']} of {machine['cores']} cores usable"
    wheels = ", ".join(map(" ".join, here["onnxruntime"].items())) or "not installed"
    rows = {
        "host": [
            f"{machine['hostname']}, {machine['os']}",
            f"{machine['cpu']}, {cores}, {machine['memory_gib']:g} GiB",
        ],
        "Python": [f"{machine['python']}, {here['interpreter']}"],
        "ONNX Runtime": [f"{wheels}; providers: {', '.join(here['providers']) or 'none'}"],
        **{maker: list(_device_lines(detection)) or ["none"] for maker, detection in found.items()},
        **{name: [path or "not on PATH"] for name, path in here["programs"].items()},
        "paths": [_path_line(name, folder) for name, folder in here["paths"].items()],
    }
    for label, lines in rows.items():
        for number, line in enumerate(lines):
            yield _wrapped(("" if number else label).ljust(_LABEL_WIDTH), line)


def _device_lines(detection: devices.Detection) -> Iterator[str]:
    """Under the numbers that hardware.device_ids takes."""
    numbers: dict[str, list[str]] = {}
    for number, device in enumerate(detection.devices):
        driver = f", driver {device.driver}" if device.driver else ""
        numbers.setdefault(devices.summary([device]) + driver, []).append(str(number))
    yield from (f"{','.join(ids)}: {kind}" for kind, ids in numbers.items())
    if detection.problem:
        yield detection.problem


def _path_line(name: str, folder: str | None) -> str:
    if not folder:
        return f"{name}: not set ({_variable(name)})"
    return f"{name}: {folder}" + ("" if Path(folder).is_dir() else " (no such folder)")


def _sku_lines(sku: str, findings: Sequence[Finding]) -> Iterator[str]:
    """What all of its workloads lack is said once."""
    common = [gap for gap in findings[0].lacks if all(gap in each.lacks for each in findings)]
    yield _wrapped("", f"hardware={sku}")
    yield from (_wrapped("  - ", gap) for gap in common)
    for finding in findings:
        if finding.workload:
            own = [gap for gap in finding.lacks if gap not in common]
            state = "needs" if own else "needs only the above" if common else "ready"
            if own and common:
                state = f"also {state}"
            yield _wrapped("  ", f"{finding.workload}: {state}")
            yield from (_wrapped("    - ", gap) for gap in own)
            yield from (_wrapped("    note: ", note) for note in finding.notes)


def _wrapped(lead: str, text: str) -> str:
    return textwrap.fill(
        formatting.text(text),
        max(40, shutil.get_terminal_size().columns),
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_on_hyphens=False,
    )


def _variable(path_name: str) -> str:
    return f"RUNNER_{path_name.upper()}"
