"""`runner calibrate NAME workload=...`: detect, search, measure, and write a SKU's file."""

import re
import shlex
import sys
import tempfile
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from runner.cli import run, search
from runner.core.errors import RunnerError, SettingError
from runner.core.files import write_text
from runner.core.result import Calibration
from runner.judge.intervals import FEWEST_FOR_INTERVAL
from runner.plan.plugins import require_metric
from runner.results.records import to_yaml
from runner.results.run import Run
from runner.results.sku_file import sku_file, tolerance
from runner.results.store import Store
from runner.schedule.calibration import cases_of, detect

_DEFAULTS = ("batch_size=range(1,1025)", "measure.repeats=5")
_WEAK_TOLERANCE = 0.1


def main(args: Namespace) -> int:
    name, *overrides = args.words or [""]
    if not re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII):
        raise RunnerError("calibrate needs a plain name first: runner calibrate a100 workload=...")
    file = Path("conf/hardware", f"{name}.yaml")
    if not args.force and (taken := _taken(file)):
        raise RunnerError(f"{taken} exists. Choose another name, or replace it with --force.")
    chosen = [word for word in overrides if word.startswith("hardware=")]
    if set(chosen) - {"hardware=cpu"}:
        raise RunnerError("calibrate detects the hardware. Only hardware=cpu can overrule it.")
    hardware = {"name": name, **detect(accelerators=not chosen)}

    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, file)
        draft.parent.mkdir(parents=True)
        write_text(draft, to_yaml(hardware))
        words = [*_DEFAULTS, *overrides, f"hardware={name}"]
        planned, candidates = search.plan(words, [f"{folder}/conf", *args.config_dir], args)
    assert planned.search is not None
    for job, *_ in candidates.lines:
        require_metric(job, planned.search.metric, "--maximize, by its default,")
        if (job.measure.repeats or 0) < FEWEST_FOR_INTERVAL:
            problem = f"must be at least {FEWEST_FOR_INTERVAL}, or the noise can't be seen"
            raise SettingError("measure.repeats", problem)
    calibration = Calibration(str(file.absolute()), hardware, _command(args))
    goal = replace(planned.search, calibration=calibration)
    kind = "the CPU" if hardware["vendor"] == "cpu" else "the accelerator"
    absent = "no accelerator found; " * (kind == "the CPU" and not chosen)
    print(f"{absent}calibrating {kind}, {hardware['match']}", file=sys.stderr)
    done = search.execute(
        replace(planned, search=goal, config_dirs=tuple(args.config_dir)), candidates
    )
    status = run.show(done, args.format)
    write_sku(done, args.force)
    return status


def write_sku(done: Run, force: bool = False) -> None:
    """Does nothing for a run that is no calibration."""
    store = Store.open(Path(str(done.directory)))
    if not (goal := store.manifest.plan.search) or not goal.calibration:
        return
    file = Path(goal.calibration.file)
    if done.exit_status:
        said = f"{file} was not written"
    elif not force and (taken := _taken(file)):
        said = f"{taken} exists, and is left as it is. To replace it, remove it and resume again."
    else:
        file.parent.mkdir(parents=True, exist_ok=True)
        cases = list(cases_of(store, goal, done))
        write_text(file, sku_file(goal.calibration, cases))
        file.with_suffix(".yml").unlink(missing_ok=True)
        said = f"wrote {file}; try: runner hardware={file.stem} workload={store.jobs[0].workload}"
        if (share := tolerance(cases)) > _WEAK_TOLERANCE:
            said += (
                f"\nThis machine was noisy, so the gate allows a loss of {share:.0%}. Raise "
                "measure.repeats, or gate with `runner compare`."
            )
    print(said, file=sys.stderr)


def _taken(file: Path) -> Path | None:
    return next((each for each in (file, file.with_suffix(".yml")) if each.exists()), None)


def _command(args: Namespace) -> str:
    flags = [("--maximize", args.maximize), *(("--limit", limit) for limit in args.limit or ())]
    words = [word for flag, value in flags if value for word in (flag, value)]
    return shlex.join(["runner", "calibrate", *args.words, *words])
