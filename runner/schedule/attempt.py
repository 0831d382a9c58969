"""Runs one attempt of one job. Every strategy goes through here."""

import math
import signal
from dataclasses import replace
from pathlib import Path

from runner.core import logs
from runner.core.errors import RunnerError
from runner.core.job import Job
from runner.core.launcher import Command
from runner.core.measurement import Attempt, Measurement, Metric, Status
from runner.core.typed import parse, plain
from runner.execute.supervisor import Exit, Limits, Supervisor
from runner.machine import host
from runner.plan.plugins import launcher_of


def run_attempt(supervisor: Supervisor, job: Job, folder: Path) -> Attempt:
    command = on_hardware(job, launcher_of(job).command(job, folder))
    limits = Limits(job.timeout, job.memory_limit_gib)
    return conclude(job, command, folder, supervisor.run(command, folder, limits))


def on_hardware(job: Job, command: Command) -> Command:
    """The command with the SKU's environment."""
    return replace(
        command, argv=tuple(map(str, command.argv)), env={**job.hardware.env, **command.env}
    )


def conclude(job: Job, command: Command, folder: Path, ended: Exit) -> Attempt:
    """What an attempt's exit and files add up to."""
    attempt = Attempt(status="ok", command=command.argv, wall_s=ended.wall_s)
    if failure := diagnose(job, command, folder, ended):
        return replace(attempt, status=failure[0], reason=failure[1])
    try:
        measured = _read(job, folder)
    except RunnerError as error:
        return replace(attempt, status="failed", reason=str(error))
    memory = {"peak_memory": Metric(ended.peak_mib, "MiB", "lower")} if ended.peak_mib else {}
    patterns = [check.output for check in (*job.checks, *measured.checks) if check.output]
    return replace(
        attempt,
        metrics={**measured.metrics, **memory, **measured.metrics},
        series=measured.series,
        notes=(*measured.notes, *_crowding(job)),
        facts=measured.facts,
        checks=measured.checks,
        printed=tuple(logs.search(folder, patterns)) if patterns else (),
    )


def diagnose(job: Job, command: Command, folder: Path, ended: Exit) -> tuple[Status, str] | None:
    """Why a command failed, or None if it didn't."""
    if ended.cause == "timeout":
        return "timeout", f"still running after {job.timeout:g} s; raise timeout if it needs longer"
    if ended.cause == "memory":
        return "oom", f"its processes used more than memory_limit_gib={job.memory_limit_gib:g}"
    if ended.cause != "exit" or ended.code is None:
        return "failed", ended.error or "it was stopped"
    if ended.code == 0:
        return None
    explaining = [command.reason_pattern] if command.reason_pattern else []
    found = logs.search(folder, [*job.oom_patterns, *explaining])
    if exhausted := [found[pattern] for pattern in job.oom_patterns if pattern in found]:
        return "oom", f"out of memory: {exhausted[0]}"
    if command.reason_pattern in found:
        return "failed", found[command.reason_pattern]
    said = logs.last_line(folder)
    return "failed", f"{_ending(ended.code)}: {said}" if said else _ending(ended.code)


def _ending(code: int) -> str:
    if code > 0:
        return f"exited with status {code}"
    name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
    hint = " (which the kernel sends when memory runs out)" if name == "SIGKILL" else ""
    return f"killed by {name}{hint}"


def _read(job: Job, folder: Path) -> Measurement:
    try:
        measured = launcher_of(job).read(job, folder)
        for name, metric in measured.metrics.items():
            if not all(map(math.isfinite, (metric.value, *measured.series.get(name, ())))):
                raise RunnerError(f"{name} is NaN or infinite")
        # A third party's launcher may hand us anything, and it must survive being stored.
        return parse(Measurement, plain(measured))
    except RunnerError:
        raise
    except Exception as error:
        problem = f"could not read the output: {type(error).__name__}: {error}"
        raise RunnerError(f"launcher={job.launcher} {problem}") from error


def _crowding(job: Job) -> list[str]:
    threads, cores = job.threads or 0, host.usable_cores() if job.threads else 0
    return [f"{threads} threads shared {cores} usable cores"] if threads > cores else []
