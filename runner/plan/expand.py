"""From a command line's words to the jobs of a run."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from runner.core.errors import SettingError, suggest
from runner.core.job import Job, is_work
from runner.core.result import Plan
from runner.plan.build import build
from runner.plan.catalog import Catalog
from runner.plan.drafts import Draft, Drafter
from runner.plan.expectations import Expectations
from runner.plan.interpolate import resolve_text
from runner.plan.layer import DELETE, Key
from runner.plan.library import GROUPS, Library
from runner.plan.overrides import MAX_JOBS, Axis, parse_overrides, spell, too_many_jobs


def plan(words: Sequence[str], library: Library, thread_counts: Sequence[int]) -> Plan:
    """Expands and validates every job. The last of `thread_counts` is the usable cores."""
    overrides = parse_overrides(words, library, thread_counts)
    catalog = Catalog(library)
    drafter = Drafter(catalog, thread_counts)
    drafts = list(islice(drafter.drafts(overrides.axes), MAX_JOBS + 1))
    if len(drafts) > MAX_JOBS:
        raise too_many_jobs()
    _check_deletions(overrides.axes, drafts)

    make = partial(build, catalog=catalog, cores=thread_counts[-1])
    expectations = Expectations(drafter, make)
    keys = _coordinates(overrides.axes, drafts)
    unique: dict[str, Job] = {}
    for draft in drafts:
        job = expectations.settle(make(draft.stack), draft)
        config = job.config()
        chosen = {".".join(k): value for k in keys if (value := _value(config, k)) is not None}
        job = replace(job, label=draft.label, chosen=chosen, overrides=_reproduction(draft, job))
        unique.setdefault(json.dumps(config, sort_keys=True), job)

    jobs = tuple(unique.values())
    if len({job.output_dir for job in jobs}) > 1:
        raise SettingError("output_dir", "can't differ between the jobs of one run")
    names = [".".join(key) for key in keys]
    varied = [n for n in names if any(job.chosen.get(n) != jobs[0].chosen.get(n) for job in jobs)]
    run_dir = overrides.run_dir and resolve_text("hydra.run.dir", overrides.run_dir)
    return Plan(tuple(words), jobs, tuple(varied), len(drafts) - len(jobs), run_dir)


def _check_deletions(axes: list[Axis], drafts: list[Draft]) -> None:
    """A misspelt `~expect.name` would leave the gate in place."""
    for axis in axes:
        if axis.key[0] == "expect" and axis.key[1:] and axis.values == [DELETE]:
            below = (s for draft in drafts for s in replace(draft, point=[]).stack)
            known = {".".join(s.key) for s in below if s.key[0] == "expect"}
            if (name := ".".join(axis.key)) not in known:
                raise SettingError(name, "can't be removed: it is not set", suggest(name, known))


def _coordinates(axes: list[Axis], drafts: list[Draft]) -> list[Key]:
    """The keys that belong in a job's params: the swept ones, and those that choose its work."""
    swept = [axis.key for axis in axes if len(axis.values) > 1 and axis.key != ("suite",)]
    keys: dict[Key, None] = {}
    for draft in drafts:
        for key, _, _ in draft.point + draft.suite_row + draft.case:
            is_named = is_work(".".join(key)) or key[0] in ("seed", "runtime")
            if key != ("suite",) and (is_named or any(key[: len(k)] == k for k in swept)):
                keys[key] = None
    return list(keys)


def _value(config: Any, key: Key) -> Any:
    for name in key if key[0] not in GROUPS or len(key) > 1 else (*key, "name"):
        config = config.get(name) if isinstance(config, dict) else None
    return config


def _reproduction(draft: Draft, job: Job) -> tuple[str, ...]:
    """Overrides that give this job, and none of its siblings."""
    values = {
        key: value
        for key, value, _ in draft.chosen
        if key[0] not in ("suite", "output_dir") and (key[0] != "expect" or value in (DELETE, None))
    }
    values |= {("expect", name): value for name, value in job.expect.items()}
    ordered = sorted(values, key=lambda key: key not in [("hardware",), ("workload",)])
    return tuple(spell(key, values[key]) for key in ordered)
