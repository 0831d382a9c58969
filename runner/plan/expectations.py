"""An expectation holds only for the work that it was measured on."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from runner.core.errors import RunnerError
from runner.core.job import Job
from runner.plan.cases import SELECTORS
from runner.plan.drafts import Draft, Drafter
from runner.plan.layer import Layer, last
from runner.plan.library import GROUPS


class Expectations:
    def __init__(self, drafter: Drafter, build: Callable[[Layer], Job]) -> None:
        self._drafter, self._build = drafter, build
        self._works: dict[str, dict[str, Any] | None] = {}

    def settle(self, job: Job, draft: Draft) -> Job:
        """The job without the expectations that its overrides have voided, and with a note."""
        void = {name: keys for name in job.expect if (keys := self._changed(name, job, draft))}
        kept = {name: value for name, value in job.expect.items() if name not in void}
        notes = [
            f"expect.{name}={job.expect[name]:g} was dropped: {keys} changed"
            for name, keys in void.items()
        ]
        cases_expect = any(s.key[0] == "expect" for case in draft.pairing.cases for s in case)
        if cases_expect and not draft.case and not job.expect:
            notes.append(f"no case has this {' and '.join(SELECTORS)}, so nothing is expected")
        return replace(job, expect=kept, notes=tuple(notes), expectation_dropped=bool(notes))

    def _changed(self, name: str, job: Job, draft: Draft) -> str:
        """The keys in which the job differs from the work that the expectation was written for."""
        if last(draft.point, "expect", name):
            return ""
        if last(draft.suite_row, "expect", name):
            originals = list(self._drafter.cases(draft.suite_row, []))
        else:
            originals = [replace(draft, suite_row=[], point=[])]
        return min((self._difference(original.stack, job) for original in originals), key=len)

    def _difference(self, stack: Layer, job: Job) -> str:
        if (key := repr(stack)) not in self._works:
            try:
                self._works[key] = self._build(stack).work
            except RunnerError:  # Only the overrides make it a whole job.
                self._works[key] = None
        if (before := self._works[key]) is None:
            return "the configuration"
        changed = [key for key in before | job.work if before.get(key) != job.work.get(key)]
        return ", ".join([group for group in GROUPS if f"{group}.name" in changed] or changed[:3])
