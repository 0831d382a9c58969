"""What a report is about: one or more runs, and their jobs under common numbers and keys."""

import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from runner.core import logs
from runner.core.job import Job
from runner.core.measurement import Attempt
from runner.core.result import Comparison, Result
from runner.results import words
from runner.results.report.chart import grouped
from runner.results.run import Run, winners
from runner.results.store import Store

_LOG_LINES = 30
_HEADLINES = {1: "Failed", 2: "Nothing ran", 3: "Inconclusive"}
_SPELT_OUT = {
    "pass": "passed",
    "fail": "failed a check",
    "failed": "ended in an error",
    "oom": "ran out of memory",
    "timeout": "ran out of time",
    "planned": "not started",
}


class Verdict(NamedTuple):
    headline: str
    detail: str


@dataclass(frozen=True)
class Entry:
    """One job. Its `job` and `attempts` are absent if only results.json was kept."""

    number: int
    params: Mapping[str, Any]
    result: Result
    job: Job | None = None
    attempts: Sequence[Attempt] = ()
    log: Sequence[str] = ()
    is_best: bool = False

    @property
    def state(self) -> str:
        return words.state(self.result)

    @property
    def is_trouble(self) -> bool:
        """Whether it needs explaining. A search's probe that was too big does not."""
        is_too_big = self.state == "oom" and "role" in self.params
        return self.state not in ("ok", "pass") and not is_too_big

    @property
    def command(self) -> str:
        return shlex.join(["runner", *self.result.overrides])

    def about(self, keys: Sequence[str], *names: str) -> str:
        """Some of its params, and then a line for each of those metrics that it has."""
        metrics = self.result.metrics
        figures = [f"{name} {words.quantity(metrics[name])}" for name in names if name in metrics]
        return "\n".join([f"#{self.number} {words.pairs(self.params, keys)}", *figures])

    def series(self, name: str) -> list[float]:
        """The mean over its repeats, as far as the shortest one goes."""
        found = [attempt.series[name] for attempt in self.attempts if name in attempt.series]
        return [fmean(values) for values in zip(*found, strict=False)]


@dataclass(frozen=True)
class Contents:
    runs: Mapping[str, Run]
    """By name: A, B and so on."""
    entries: Sequence[Entry]

    @classmethod
    def of(cls, stored: Sequence[tuple[Run, Store | None]]) -> "Contents":
        runs, entries = {}, list[Entry]()
        for position, (run, store) in enumerate(stored):
            runs[name := chr(ord("A") + position % 26) * (1 + position // 26)] = run
            for index, result in enumerate(run.jobs):
                params = {"run": name, **result.params} if stored[1:] else result.params
                entries.append(_entry(len(entries), params, run, store, index))
        return cls(runs, entries)

    @cached_property
    def varied(self) -> list[str]:
        return words.varied([entry.params for entry in self.entries])

    @property
    def title(self) -> str:
        """Such as `bert_infer of minilm on cpu`."""
        workload, model, hardware = (
            ", ".join(dict.fromkeys(str(e.params[key]) for e in self.entries if key in e.params))
            for key in ("workload", "model", "hardware")
        )
        return words.text(f"{workload}{f' of {model}' if model else ''} on {hardware}")

    @property
    def shared(self) -> str:
        params = self.entries[0].params
        return words.pairs(params, [key for key in params if key not in self.varied])

    @cached_property
    def metrics(self) -> dict[str, str]:
        """Each one's unit, the most wanted first. Empty where jobs differ in that."""
        results = [entry.result for entry in self.entries]
        units = {
            name: {result.metrics[name].unit for result in results if name in result.metrics}
            for name in words.ranked_metrics(results)
        }
        return {name: found.pop() if len(found) == 1 else "" for name, found in units.items()}

    @property
    def comparisons(self) -> list[tuple[str, Comparison]]:
        """Each with its name."""
        return [
            (f"{name}: " * (len(self.runs) > 1) + words.comparison_name(each, keys), each)
            for name, run in self.runs.items()
            for keys in [words.varied([each.params for each in run.comparisons])]
            for each in run.comparisons
        ]

    @property
    def troubles(self) -> dict[tuple[str, str], list[Entry]]:
        """The jobs that need explaining, by their state and its reason."""
        troubled = (entry for entry in self.entries if entry.is_trouble)
        return grouped(troubled, lambda e: (e.state, e.result.reason or "it was not started"))

    @property
    def notes(self) -> dict[str, list[int]]:
        """Each with the numbers of the jobs that have it."""
        notes = defaultdict(list)
        for entry in self.entries:
            for note in entry.result.notes:
                notes[note].append(entry.number)
        return notes

    def name(self, entry: Entry) -> str:
        """What tells a job from the others."""
        parts = (entry.result.label, words.pairs(entry.params, self.varied))
        return words.text(" ".join(filter(None, parts)) or entry.params["workload"])


def verdict(run: Run) -> Verdict:
    detail = words.outcome(run, _SPELT_OUT)
    if any(result.status in ("planned", "interrupted") for result in run.jobs):
        return Verdict("Unfinished", f"{detail}; runner resume finishes it")
    if run.exit_status:
        return Verdict(_HEADLINES.get(run.exit_status, "Unfinished"), detail)
    if run.best:
        return Verdict("Found", "; ".join(words.winner(run, won) for won in winners(run)))
    if any(result.verdict for result in run.jobs) or run.comparisons:
        return Verdict("Passed", detail)
    return Verdict("Measured", f"{detail}; nothing was checked")


def _entry(
    number: int, params: Mapping[str, Any], run: Run, store: Store | None, index: int
) -> Entry:
    result = run.jobs[index]
    is_best = result in winners(run)
    if store is None:
        return Entry(number, params, result, is_best=is_best)
    measured = [attempt for attempt in store.attempts(index) if attempt.status == "ok"]
    folder = store.last_attempt(index)
    has_failed = result.status != "ok" or result.verdict == "fail"
    log = logs.tail(folder, _LOG_LINES) if folder and has_failed else []
    return Entry(number, params, result, store.jobs[index], measured, log, is_best)
