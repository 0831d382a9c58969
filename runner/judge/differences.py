"""Notes on what the two sides of a comparison ran: which code, and which packages."""

from collections.abc import Iterator, Sequence

from runner.core.job import Job, Source
from runner.core.measurement import Attempt


def differences(
    baseline: Job, candidate: Job, before: Sequence[Attempt], after: Sequence[Attempt]
) -> Iterator[str]:
    old, new = (next((a.facts.get("packages") for a in side), None) for side in (before, after))
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old:
            if new.get(name, old[name]) != old[name]:
                yield f"{name} is {old[name]} in the baseline, {new[name]} in the candidate"
    if baseline.source and candidate.source:
        names = _named(baseline.source), _named(candidate.source)
        yield f"the baseline is {names[0]}; the candidate is {names[1]}"
        old, new = baseline.source.requirements, candidate.source.requirements
        changed = [name for name in {**old, **new} if old.get(name) != new.get(name)]
        if changed and not candidate.runtime.build and baseline.python == candidate.python:
            yield (
                f"{', '.join(changed)} changed, but both sides ran the same installed packages, "
                "so that change was not measured. runtime.build can install each side's own"
            )


def _named(source: Source) -> str:
    commit = f"commit {source.commit[:10]}"
    if not source.is_working_tree:
        return commit
    return f"the working tree at {commit}{', with edits' if source.edits else ''}"
