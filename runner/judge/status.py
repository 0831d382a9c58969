"""The exit status of a run."""

from collections.abc import Sequence
from typing import NamedTuple

from runner.core.result import Result

PASSED, FAILED, REFUSED, INCONCLUSIVE = 0, 1, 2, 3


class Outcome(NamedTuple):
    exit_status: int
    why: str | None = None
    """What `--strict` objected to, since no job shows it as a failure."""


def outcome(results: Sequence[Result], strict: bool = False, allow_oom: bool = False) -> Outcome:
    statuses = {result.status for result in results}
    verdicts = {result.verdict for result in results}
    tolerated = {"ok", "skipped", *(["oom"] if allow_oom else [])}
    if statuses - tolerated or "fail" in verdicts:
        return Outcome(FAILED)
    if "ok" not in statuses:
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
