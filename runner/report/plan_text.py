"""A plan in words: its size, and for a dry run its commands."""

import shlex
from collections.abc import Sequence

from runner.core.launcher import FOLDER, Command
from runner.core.result import Plan, Slot
from runner.report import formatting


def headline(plan: Plan) -> str:
    """How many jobs a command expanded to, and along which keys."""
    sizes = {key: len({repr(job.chosen.get(key)) for job in plan.jobs}) for key in plan.varied}
    along = ", ".join(f"{key} ({size})" for key, size in sizes.items())
    equal = (
        f"; {formatting.count(plan.duplicates, 'duplicate')} left out" if plan.duplicates else ""
    )
    size = formatting.count(len(plan.jobs), "job")
    if plan.bisect:
        return (
            f"bisecting {formatting.count(len(plan.bisect.points), 'point')} of {plan.bisect.key}"
        )
    if plan.pairs:
        size = f"{formatting.count(len(plan.pairs), 'comparison')}: {size}"
    return size + (f" along {along}" if along else "") + equal


def command(index: int, slot: Slot, started: Command, more: Sequence[str]) -> str:
    """A line for a shell, after comments on its job."""
    job = slot.job
    name = f"{job.label} " if job.label else ""
    remarks = [f"{index}: {name}{formatting.pairs(slot.params, slot.params)}", *job.notes, *more]
    remarks += [f"expect.{name}={value:g}" for name, value in job.expect.items()]
    if started.cwd and (started.cwd != job.workdir or job.source):
        remarks.append(f"in {started.cwd}")
    remarks += [f"{FOLDER}/{name} -> {target}" for name, target in started.links.items()]
    remarks += [f"{FOLDER}/{name}: {text}" for name, text in started.files.items()]
    comments = [f"# {' '.join(formatting.text(remark).split())}" for remark in remarks]
    variables = [f"{name}={shlex.quote(value)}" for name, value in started.env.items()]
    return "\n".join([*comments, " ".join([*variables, shlex.join(started.argv)])])
