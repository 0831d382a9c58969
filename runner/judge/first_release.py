"""Comparisons by the first release's method, so that a run which it stored keeps its results."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from runner.core.result import Comparison
from runner.judge.comparisons import Match
from runner.judge.paired import Finding, Rule
from runner.judge.pairs import Pair


class FirstReleaseMatch(Match):
    """Judges the typical block alone, in short pairs, and never goes past the usual number."""

    @cached_property
    def pairs(self) -> list[Pair]:
        return [Pair(pair.typical, pair.typical) for pair in self._all_pairs]

    @property
    def rule(self) -> Rule:
        better = self.sample.better or "higher"
        return Rule.of(self.candidate.job, better, self.among, may_extend=False)

    @property
    def _may_lengthen(self) -> bool:
        return False

    def _method_notes(self) -> Iterator[str]:
        return iter(())

    def _summarised(self, result: Comparison, finding: Finding, is_step: bool) -> Comparison:
        overall = self.rule.ratio([pair.total for pair in self._all_pairs])
        if {result.verdict, self.rule.verdict(overall)} == {"pass", "fail"}:
            note = f"the usual block disagrees with the total time ({overall.centre:.3f})"
            result = replace(result, verdict="inconclusive", notes=(*result.notes, note))
        allowed = f"the {result.tolerance * 100:g}% tolerance"
        meaning = {
            "pass": f"it is no worse than {allowed} allows",
            "fail": f"it is worse than {allowed} allows",
            "inconclusive": f"it can't be told whether that is within {allowed}",
        }[str(result.verdict)]
        summary = (
            f"The candidate's {result.metric} is {result.ratio:.3f} times the baseline's "
            f"({result.low:.3f} to {result.high:.3f}, {result.pairs} pairs), so {meaning}: "
            f"{result.verdict}."
        )
        return replace(result, summary=summary)
