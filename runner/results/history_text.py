"""History on a terminal: a list of jobs, or one job's trend."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from runner.core.measurement import Metric
from runner.results import words
from runner.results.history import Record, what_changed

_MOST_ROWS = 50
_PLOT_WIDTH = 28


@dataclass(frozen=True)
class Shift:
    """The two runs between which a metric's level changed, and the two levels."""

    last: Record
    first: Record
    before: float
    after: float

    def sentence(self, name: str) -> str:
        size = f" by {abs(self.after / self.before - 1):.1%}" if self.before else ""
        level = words.quantity(Metric(self.after, self.first.result.metrics[name].unit))
        return (
            f"{name} {'rose' if self.after > self.before else 'fell'}{size}, from "
            f"{words.figure(self.before)} to {level}, at {self.first.run}"
        )


def show_list(found: Sequence[Record], name: str, console: Console) -> None:
    shown = found[-_MOST_ROWS:]
    params = [record.result.params for record in shown]
    varied = words.varied(params)
    console.print(Text(words.pairs(params[0], [k for k in params[0] if k not in varied]), "bold"))
    table = _table("job", name)
    table.columns[1].no_wrap = False
    for record in shown:
        keys = [key for key in varied if key != "launcher" or "workload" not in varied]
        job = Text(words.pairs(record.result.params, keys) or record.result.id)
        table.add_row(words.moment(record.provenance.created), job, *_outcome(record, name))
    _print(table, len(found), console)


def show_trend(
    line: Sequence[Record], name: str, shifts: Sequence[Shift], console: Console
) -> None:
    shown = line[-_MOST_ROWS:]
    values = [r.result.metrics[name].value for r in shown if name in r.result.metrics] or [0]
    low, high = min(values), max(values)
    console.print(Text(words.pairs(line[0].work, line[0].work), "bold"))
    table = _table("commit", name)
    ends = words.figure(low), words.figure(high)
    table.add_column(ends[0] + ends[1].rjust(_PLOT_WIDTH - len(ends[0])), no_wrap=True)
    for record in shown:
        if any(shift.first is record for shift in shifts):
            table.add_section()
        dot = Text()
        if metric := record.result.metrics.get(name):
            place = round((metric.value - low) / (high - low or 1) * (_PLOT_WIDTH - 1))
            dot = Text.assemble(("·" * place, "dim"), "●")
        commit = Text(words.text(record.provenance.git_commit or "")[:7])
        table.add_row(words.moment(record.provenance.created), commit, *_outcome(record, name), dot)
    _print(table, len(line), console)


def show_shifts(shifts: Sequence[Shift], name: str, console: Console) -> None:
    for shift in shifts:
        console.print(Text(f"\n{words.text(shift.sentence(name))}", "bold"), soft_wrap=True)
        for difference in what_changed(shift.last, shift.first):
            console.print(Text(f"  {words.text(difference)}"), soft_wrap=True)


def _table(second: str, name: str) -> Table:
    table = Table(box=box.HORIZONTALS, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("when", no_wrap=True)
    table.add_column(second, no_wrap=True, overflow="fold")
    table.add_column(Text(words.text(name)), justify="right", no_wrap=True)
    table.add_column("status", no_wrap=True)
    return table


def _outcome(record: Record, name: str) -> tuple[Text, Text]:
    metric, state = record.result.metrics.get(name), words.state(record.result)
    figure = words.text(words.quantity(metric)) if metric else "-"
    return Text(figure), Text(state, words.STYLES[state])


def _print(table: Table, total: int, console: Console) -> None:
    console.print(table)
    if total > _MOST_ROWS:
        console.print(f"These are the last {_MOST_ROWS} of {total:,}. --format csv has them all.")
