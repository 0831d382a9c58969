"""Expands sweeps, suites and cases into drafts: each job's layers, before any is validated."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from runner.core.errors import RunnerError
from runner.plan.cases import Pairing, agrees, pair
from runner.plan.catalog import Catalog
from runner.plan.layer import WHICH_CODE, Layer, Setting, flatten, last, row
from runner.plan.overrides import MAX_JOBS, Axis, too_many_jobs
from runner.plan.suite import suite_rows


@dataclass(frozen=True)
class Draft:
    pairing: Pairing
    case: Layer
    """Empty where no case was selected."""
    suite_row: Layer
    point: Layer
    """The command line's settings."""
    label: str | None = None

    @property
    def chosen(self) -> Layer:
        """What sets this job apart from its workload's defaults."""
        return self.case + self.suite_row + self.point

    @property
    def stack(self) -> Layer:
        return self.pairing.stack(self.chosen)


class Drafter:
    def __init__(self, catalog: Catalog, thread_counts: Sequence[int]) -> None:
        self._catalog, self._thread_counts = catalog, thread_counts
        self._pairings: dict[str, Pairing] = {}
        self._suites: dict[str, list[tuple[str | None, Layer]]] = {}

    def drafts(self, axes: list[Axis]) -> Iterator[Draft]:
        for point in points(axes):
            rows = self._rows(last(point, "suite"))
            selected = [r for r in rows if agrees(r[1], point, unset_agrees=True)]
            for label, suite_row in selected or rows:
                yield from self.cases(suite_row, point, label)

    def cases(self, suite_row: Layer, point: Layer, label: str | None = None) -> Iterator[Draft]:
        pairing = self._pairing(suite_row + point)
        for case in pairing.select(suite_row + point) or [[]]:
            yield Draft(pairing, case, suite_row, point, label)

    def changed(self, draft: Draft, point: Layer) -> Draft:
        """The draft with more overrides, which change its case and select no other."""
        if last(point, "runtime"):  # The baseline's runtime.* keys describe the one it replaces.
            kept = [s for s in draft.point if s.key[0] != "runtime" or s.key in WHICH_CODE]
            draft = replace(draft, point=kept)
        point = draft.point + point
        return replace(draft, pairing=self._pairing(draft.suite_row + point), point=point)

    def _pairing(self, above: Layer) -> Pairing:
        stack = self._catalog.defaults + above
        hardware, workload = last(stack, "hardware"), last(stack, "workload")
        if not hardware or not workload:
            raise RunnerError("choose a hardware and a workload, as in hardware=cpu")
        if (names := repr((hardware.value, workload.value))) not in self._pairings:
            self._pairings[names] = pair(self._catalog, hardware, workload)
        return self._pairings[names]

    def _rows(self, choice: Setting | None) -> list[tuple[str | None, Layer]]:
        if not choice:
            return [(None, [])]
        if (name := str(choice.value)) not in self._suites:
            rows = suite_rows(self._catalog, choice, self._thread_counts)
            self._suites[name] = [(r.label, point) for r in rows for point in points(r.axes)]
        return self._suites[name]


def points(axes: list[Axis]) -> Iterator[Layer]:
    if math.prod(len(axis.values) for axis in axes) > MAX_JOBS:
        raise too_many_jobs()
    for values in product(*(axis.values for axis in axes)):
        pairs = zip(axes, values, strict=True)
        yield row(s for axis, value in pairs for s in flatten(axis.key, value, axis.origin))
