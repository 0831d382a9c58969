"""Stored jobs across runs: choosing some, and sorting them into series."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from runner.core.errors import SettingError, suggest
from runner.core.job import is_work
from runner.core.result import Provenance, Result
from runner.core.typed import plain
from runner.results import circumstances
from runner.results.run import Run, rows


@dataclass(frozen=True)
class Record:
    result: Result
    run: str
    provenance: Provenance

    @property
    def keys(self) -> dict[str, Any]:
        """What a filter can name."""
        own = {name: getattr(self.result, name) for name in ("id", "label", "status", "verdict")}
        return {**own, **self.result.params}

    @property
    def work(self) -> dict[str, Any]:
        """The same throughout a series. A new runtime or model file is what a series is to show."""
        return {key: value for key, value in self.result.params.items() if is_work(key)}

    @property
    def circumstances(self) -> dict[str, Any]:
        settings = {key: v for key, v in self.result.params.items() if not is_work(key)}
        return circumstances.of_result(self.result, self.provenance) | settings

    def to_json(self) -> dict[str, Any]:
        return {**plain(self.result), "run": self.run, "provenance": plain(self.provenance)}


def records(runs: Iterable[Run]) -> list[Record]:
    """Oldest first."""
    ordered = sorted(
        runs, key=lambda run: datetime.fromisoformat(run.provenance.created).timestamp()
    )
    return [Record(job, str(run.directory), run.provenance) for run in ordered for job in run.jobs]


def select(found: Sequence[Record], wanted: Mapping[str, Sequence[Any]]) -> list[Record]:
    """Those that have one of the wanted values under each key."""
    known = dict.fromkeys(key for record in found for key in record.keys)
    for key, values in wanted.items():
        names = (key, f"workload.{key}")
        if not (name := next((name for name in names if name in known), None)):
            raise SettingError(key, "is not recorded for any stored job", suggest(key, known))
        spellings = set(map(_spelling, values))
        found = [record for record in found if _spelling(record.keys.get(name)) in spellings]
    return list(found)


def series(found: Iterable[Record]) -> list[list[Record]]:
    """Each job over time. A comparison's sides and a search's jobs belong to their run alone."""
    by_work: dict[str, list[Record]] = {}
    for record in found:
        if not record.result.params.keys() & {"side", "role"}:
            by_work.setdefault(json.dumps(record.work, sort_keys=True), []).append(record)
    return list(by_work.values())


def narrowing(line: list[Record], lines: Sequence[list[Record]]) -> dict[str, Any]:
    """A filter that leaves only one of the series."""
    own, others, found = line[0].work, [each[0].work for each in lines if each is not line], {}
    for key in dict.fromkeys(key for work in (own, *others) for key in work):
        if len(left := [work for work in others if work.get(key) == own.get(key)]) < len(others):
            found[key], others = own.get(key), left
    return found


def what_changed(before: Record, after: Record) -> Iterator[str]:
    ids = [{"the job's id, a hash of its settings,": each.result.id} for each in (before, after)]
    return circumstances.differences(before.circumstances | ids[0], after.circumstances | ids[1])


def to_rows(found: Sequence[Record]) -> list[dict[str, Any]]:
    """The columns of results.csv, after when and at which commit."""
    flat = rows(tuple(record.result for record in found))
    return [
        {"created": record.provenance.created, "git_commit": record.provenance.git_commit, **row}
        for record, row in zip(found, flat, strict=True)
    ]


def _spelling(value: Any) -> str:
    if type(value) is not bool and isinstance(value, int | float):
        return repr(float(value))
    return (value if isinstance(value, str) else json.dumps(plain(value))).lower()
