"""Why a candidate is slower: what each type of operator added."""

from runner.core.measurement import Attempt, Operator
from runner.core.result import Cause

_ABSENT = Operator(calls=0, ms=0.0)


def causes(baseline: Attempt | None, candidate: Attempt | None) -> tuple[Cause, ...]:
    """From a profile of each side, most added time first. Those that saved time come last."""
    if not (baseline and candidate and baseline.operators and candidate.operators):
        return ()
    found = []
    for op in {**baseline.operators, **candidate.operators}:
        before, after = (side.operators.get(op, _ABSENT) for side in (baseline, candidate))
        moved = [p for p in after.providers if p not in before.providers] if before.calls else []
        found.append(
            Cause(
                op=op,
                added_ms=after.ms - before.ms,
                baseline_ms=before.ms,
                baseline_calls=before.calls,
                candidate_calls=after.calls,
                moved_to=moved[0].removesuffix("ExecutionProvider") if moved else None,
            )
        )
    return tuple(sorted(found, key=lambda cause: -cause.added_ms))
