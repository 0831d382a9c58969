"""The exit status of a run."""

from collections.abc import Sequence
from typing import NamedTuple

from runner.core.result import Comparison, Result

PASSED, FAILED, REFUSED, INCONCLUSIVE = 0, 1, 2, 3


class Outcome(NamedTuple):
    exit_status: int
    why: str | None = None
    """What `--strict` objected to, since no job shows it as a failure."""


def outcome(
    results: Sequence[Result],
    comparisons: Sequence[Comparison] = (),
    strict: bool = False,
    allow_oom: bool = False,
) -> Outcome:
    statuses = {result.status for result in results}
    verdicts = {each.verdict for each in results} | {each.verdict for each in comparisons}
    excused = {"skipped", *(["oom"] if allow_oom else [])}
    # A side whose counterpart is excused never had its turn.
    idle = {
        index
        for comparison in comparisons
        if results and any(results[index].status in excused for index in comparison.jobs)
        for index in comparison.jobs
    }
    broken = [
        result
        for index, result in enumerate(results)
        if result.status not in {"ok", *excused}
        and not (index in idle and result.status in ("planned", "interrupted"))
    ]
    undecided = [c for c in comparisons if c.verdict is None and not idle.intersection(c.jobs)]
    if broken or undecided or "fail" in verdicts:
        return Outcome(FAILED)
    if comparisons and not any(comparison.verdict for comparison in comparisons):
        return Outcome(FAILED, "nothing was compared")
    if results and "ok" not in statuses:
        return Outcome(FAILED, "no job gave a figure")
    if strict:
        objections = {
            "a job was skipped": "skipped" in statuses,
            "an expectation was dropped": any(result.expectation_dropped for result in results),
            "nothing was checked": verdicts == {None},
        }
        if found := [why for why, applies in objections.items() if applies]:
            return Outcome(FAILED, f"--strict: {', and '.join(found)}")
    return Outcome(INCONCLUSIVE if "inconclusive" in verdicts else PASSED)
