"""From a command line's words to the jobs of a run."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

from runner.core.errors import RunnerError, SettingError
from runner.core.job import Job
from runner.core.result import Plan
from runner.plan.build import build
from runner.plan.cases import SELECTORS, Pairing, agrees, pair
from runner.plan.catalog import Catalog
from runner.plan.interpolate import resolve_text
from runner.plan.layer import Key, Layer, Setting, flatten, last, row
from runner.plan.library import GROUPS, Library
from runner.plan.overrides import MAX_JOBS, Axis, parse_overrides, spell, too_many_jobs
from runner.plan.suite import Row, suite_rows

# Changing these leaves the work the same, so an expectation still holds.
_NOT_WORK = {
    *("paths", "measure", "runtime", "seed", "output_dir", "expect", "tolerance"),
    *("timeout", "memory_limit_gib", "retries", "lock_timeout"),
}


@dataclass(frozen=True)
class _Draft:
    """A job's layers, before any of them is validated."""

    pairing: Pairing
    case: Layer | None
    """None where no case was selected."""
    suite_row: Layer
    point: Layer
    label: str | None = None


def plan(words: Sequence[str], library: Library, thread_counts: Sequence[int]) -> Plan:
    """Expands and validates every job. The last of `thread_counts` is the usable cores."""
    overrides = parse_overrides(words, library, thread_counts)
    planner = _Planner(Catalog(library), thread_counts)
    drafts = list(islice(planner.drafts(overrides.axes), MAX_JOBS + 1))
    if len(drafts) > MAX_JOBS:
        raise too_many_jobs()

    keys = _candidate_keys(drafts)
    unique: dict[str, tuple[Job, dict[str, Any]]] = {}
    for draft in drafts:
        job = planner.job(draft)
        config = job.config()
        values = {".".join(key): _value(config, key) for key in keys}
        unique.setdefault(json.dumps(config, sort_keys=True), (job, values))
    rows = [values for _, values in unique.values()]
    varied = [name for name in rows[0] if any(other[name] != rows[0][name] for other in rows)]
    jobs = tuple(
        replace(job, swept={name: values[name] for name in varied if values[name] is not None})
        for job, values in unique.values()
    )
    if len({job.output_dir for job in jobs}) > 1:
        raise SettingError("output_dir", "can't differ between the jobs of one run")
    run_dir = overrides.run_dir and resolve_text("hydra.run.dir", overrides.run_dir)
    return Plan(tuple(words), jobs, tuple(varied), len(drafts) - len(jobs), run_dir)


class _Planner:
    def __init__(self, catalog: Catalog, thread_counts: Sequence[int]) -> None:
        self._catalog, self._thread_counts = catalog, thread_counts
        self._pairings: dict[str, Pairing] = {}
        self._suites: dict[str, list[tuple[str | None, Layer]]] = {}
        self._works: dict[str, dict[str, Any] | None] = {}

    def drafts(self, axes: list[Axis]) -> Iterator[_Draft]:
        for point in _points(axes):
            rows = self._rows(last(point, "suite"))
            selected = [r for r in rows if agrees(r[1], point, unset_agrees=True)]
            for label, suite_row in selected or rows:
                yield from self._cases(suite_row, point, label)

    def job(self, draft: _Draft) -> Job:
        """The draft's job, with only those expectations that were measured on its work."""
        above = draft.suite_row + draft.point
        own = draft.pairing.stack(draft.case or [])
        job = self._build(draft.pairing.stack((draft.case or []) + above))
        kept, notes = dict(job.expect), []
        missed = draft.case is None and bool(draft.pairing.cases)
        for name, value in job.expect.items():
            if last(draft.point, "expect", name):
                continue
            if last(draft.suite_row, "expect", name):
                stacks = [
                    d.pairing.stack((d.case or []) + draft.suite_row)
                    for d in self._cases(draft.suite_row, [])
                ]
            else:
                stacks = [own]
            if changed := min((self._changes(stack, job) for stack in stacks), key=len):
                del kept[name]
                notes.append(f"expect.{name}={value:g} was dropped: it is for another {changed}")
        if (
            missed
            and not kept
            and any(s.key[0] == "expect" for c in draft.pairing.cases for s in c)
        ):
            notes = [f"no case has this {' and '.join(SELECTORS)}, so nothing is expected"]
        return replace(
            job,
            expect=kept,
            notes=tuple(notes),
            expectation_dropped=bool(notes),
            label=draft.label,
            overrides=_reproduction(draft, kept),
        )

    def _rows(self, choice: Setting | None) -> list[tuple[str | None, Layer]]:
        if not choice:
            return [(None, [])]
        if (name := str(choice.value)) not in self._suites:
            rows: list[Row] = suite_rows(self._catalog, choice, self._thread_counts)
            self._suites[name] = [(r.label, point) for r in rows for point in _points(r.axes)]
        return self._suites[name]

    def _cases(self, suite_row: Layer, point: Layer, label: str | None = None) -> Iterator[_Draft]:
        above = self._catalog.defaults + suite_row + point
        hardware, workload = last(above, "hardware"), last(above, "workload")
        if not hardware or not workload:
            raise RunnerError("choose a hardware and a workload, as in hardware=cpu")
        if (names := repr((hardware.value, workload.value))) not in self._pairings:
            self._pairings[names] = pair(self._catalog, hardware, workload)
        pairing = self._pairings[names]
        selected: list[Layer | None] = [*pairing.select(suite_row + point)]
        for case in selected or [None]:
            yield _Draft(pairing, case, suite_row, point, label)

    def _build(self, stack: Layer) -> Job:
        return build(stack, self._catalog, cores=self._thread_counts[-1])

    def _changes(self, stack: Layer, job: Job) -> str:
        """The keys in which a job's work differs from that of the stack, or nothing."""
        if (key := repr(stack)) not in self._works:
            try:
                self._works[key] = _work(self._build(stack))
            except RunnerError:  # Only the overrides make it a whole job.
                self._works[key] = None
        if (before := self._works[key]) is None:
            return "configuration"
        after = _work(job)
        changed = [name for name in before | after if before.get(name) != after.get(name)]
        named = [group for group in GROUPS if f"{group}.name" in changed]
        return ", ".join(named or changed[:3])


def _points(axes: list[Axis]) -> Iterator[Layer]:
    if math.prod(len(axis.values) for axis in axes) > MAX_JOBS:
        raise too_many_jobs()
    for values in product(*(axis.values for axis in axes)):
        pairs = zip(axes, values, strict=True)
        yield row(s for axis, value in pairs for s in flatten(axis.key, value, axis.origin))


def _work(job: Job) -> dict[str, Any]:
    """The resolved values that an expectation depends on."""
    config = {key: value for key, value in job.config().items() if key not in _NOT_WORK}
    del config["hardware"]["verify"]
    return {
        ".".join(key): job.without_paths(json.dumps(value, ensure_ascii=False))
        for key, value, _ in flatten((), config, "")
    }


def _candidate_keys(drafts: Iterable[_Draft]) -> list[Key]:
    """The keys along which jobs may differ. What a row expects is not one of them."""
    keys: dict[Key, None] = {}
    for draft in drafts:
        written = [s for s in draft.suite_row + (draft.case or []) if _is_coordinate(s)]
        keys |= dict.fromkeys(s.key for s in draft.point + written if s.key != ("suite",))
    return list(keys)


def _is_coordinate(setting: Setting) -> bool:
    return setting.key[0] not in ("expect", "checks", "tolerance", "timeout", "retries")


def _value(config: Any, key: Key) -> Any:
    for name in key if key[0] not in GROUPS or len(key) > 1 else (*key, "name"):
        config = config.get(name) if isinstance(config, dict) else None
    return config


def _reproduction(draft: _Draft, expect: dict[str, float]) -> tuple[str, ...]:
    """Overrides that give this job, and none of its siblings."""
    settings = (draft.case or []) + draft.suite_row + draft.point
    values = {s.key: s.value for s in settings if s.key[0] not in ("suite", "expect", "output_dir")}
    values |= {("expect", name): value for name, value in expect.items()}
    ordered = sorted(values, key=lambda key: key not in [("hardware",), ("workload",)])
    return tuple(spell(key, values[key]) for key in ordered)
