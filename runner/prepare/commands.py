"""A launcher's commands as they are started."""

from dataclasses import replace
from pathlib import Path

from runner.core.job import Job
from runner.core.launcher import Command
from runner.machine import devices
from runner.plan.plugins import launcher_of
from runner.prepare.runtime_cache import isolation


def command_of(job: Job, folder: Path) -> Command:
    return on_hardware(job, launcher_of(job).command(job, folder))


def on_hardware(job: Job, command: Command) -> Command:
    """The command with the variables of its runtime, its devices and its SKU."""
    env = {
        **(isolation(job.runtime) if any(job.python in word for word in command.argv) else {}),
        **job.hardware.env,
        **devices.environment(job.devices),
        **command.env,
    }
    return replace(command, env=env)
