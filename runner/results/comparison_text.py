"""Comparisons on a terminal: a sentence each, and what caused a slowdown."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from runner.core.result import Cause, Comparison
from runner.results import words

_SHOWN = 5


def show(comparisons: Sequence[Comparison], varied: list[str], console: Console) -> None:
    shared = [note for note in comparisons[0].notes if all(note in c.notes for c in comparisons)]
    for comparison in comparisons:
        console.print(Text(f"\n{words.comparison_name(comparison, varied)}", "bold"))
        sentence = Text(words.text(comparison.summary))
        if verdict := comparison.verdict:
            sentence.stylize(words.STYLES[verdict], -len(verdict) - 1, -1)
        console.print(sentence)
        _notes([note for note in comparison.notes if note not in shared], console)
        if comparison.causes:
            console.print(Padding(_causes(comparison.causes), (1, 0, 0, 2), expand=False))
    _notes(shared, console)


def _notes(notes: Sequence[str], console: Console) -> None:
    for note in notes:
        console.print(Text(f"note: {words.text(note)}", "dim"))


def _causes(causes: Sequence[Cause]) -> Table:
    """The largest additions, and whatever changed in kind: a lost fusion shows as both."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("operator", overflow="fold")
    for heading in ("added ms", "of ms", "calls"):
        table.add_column(heading, justify="right")
    largest = [cause for cause in causes[:_SHOWN] if cause.added_ms > 0]
    changed = [c for c in causes if c.moved_to or c.baseline_calls != c.candidate_calls]
    for cause in dict.fromkeys(largest + changed[:_SHOWN] + changed[-2:]):
        counts = dict.fromkeys((cause.baseline_calls, cause.candidate_calls))
        table.add_row(
            Text(words.text(cause.op) + (f", moved to {cause.moved_to}" if cause.moved_to else "")),
            f"{cause.added_ms:+.3f}",
            f"{cause.baseline_ms:.3f}",
            " to ".join(map(str, counts)),
        )
    return table
