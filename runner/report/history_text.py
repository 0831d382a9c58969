"""History on a terminal: a list of jobs, or one job's trend."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from runner.core.result import varied_keys
from runner.judge import levels
from runner.plan.overrides import spell
from runner.report import formatting
from runner.results import history
from runner.results.history import Record

_MOST_ROWS = 50
_PLOT_WIDTH = 28
_LEAST_SPAN = 0.1
"""Of the plot, so that a flat series looks flat."""


def show(found: Sequence[Record], name: str, console: Console) -> None:
    lines = history.series(found)
    if len(lines) == 1 and lines[0][1:]:
        _show_series(lines[0], name, console)
        if others := len(found) - len(lines[0]):
            left_out = f"{formatting.count(others, 'job')} of searches and comparisons"
            console.print(f"Left out: {left_out}. --format csv has them.")
        return
    _show_list(found, name, console)
    if lines[1:]:
        longest = max(reversed(lines), key=len)
        narrowing = [spell((key,), v) for key, v in history.narrowing(longest, lines).items()]
        hint = f"\n{len(lines):,} different jobs. For a trend, add keys: {shlex.join(narrowing)}"
        console.print(Text(formatting.text(hint)), soft_wrap=True)


def _show_series(line: Sequence[Record], name: str, console: Console) -> None:
    measured = history.comparable(line, name)
    course = levels.course([record.result.metrics[name].value for record in measured])
    _show_trend(line, name, [measured[step.position] for step in course.steps], console)

    def explain(change: levels.Change, where: str, since: int) -> None:
        size = f" by {abs(change.after / change.before - 1):.1%}" if change.before else ""
        level = formatting.quantity(replace(measured[0].result.metrics[name], value=change.after))
        way = "rose" if change.after > change.before else "fell"
        sentence = (
            f"{name} {way}{size}, from {formatting.figure(change.before)} to {level}, {where}"
        )
        console.print(Text(f"\n{formatting.text(sentence)}", "bold"), soft_wrap=True)
        for difference in history.what_changed(measured[since], measured[change.position]):
            console.print(Text(f"  {formatting.text(difference)}"), soft_wrap=True)

    for step in course.steps:
        explain(step, f"at {measured[step.position].run}", step.position - 1)
    if course.drift:
        explain(course.drift, "between the first third of the runs and the last, in no one step", 0)
    if latest := course.latest:
        runs = formatting.count(len(measured) - latest.position, "run")
        explain(latest, f"in the last {runs}: too few to tell if it stays", latest.position - 1)
    if len(measured) < 2 * levels.SHORTEST:
        console.print(f"\nFinding a change of level takes {2 * levels.SHORTEST} runs or more.")
    elif not (course.steps or course.drift or course.latest):
        console.print("\nNo change of level stands out from the noise.")


def _show_list(found: Sequence[Record], name: str, console: Console) -> None:
    shown = found[-_MOST_ROWS:]
    params = [record.result.params for record in shown]
    varied = varied_keys(params)
    console.print(
        Text(formatting.pairs(params[0], [k for k in params[0] if k not in varied]), "bold")
    )
    table = _table("job", name)
    table.columns[1].no_wrap = False
    keys = [key for key in varied if key != "launcher" or "workload" not in varied]
    for record in shown:
        job = Text(formatting.pairs(record.result.params, keys) or record.result.id)
        table.add_row(formatting.moment(record.provenance.created), job, *_outcome(record, name))
    _print(table, len(found), console)


def _show_trend(
    line: Sequence[Record], name: str, steps: Sequence[Record], console: Console
) -> None:
    shown = line[-_MOST_ROWS:]
    values = [r.result.metrics[name].value for r in shown if name in r.result.metrics] or [0]
    high = max(values)
    low = min(*values, high - _LEAST_SPAN * abs(high))
    console.print(Text(formatting.pairs(line[0].work, line[0].work), "bold"))
    table = _table("commit", name)
    ends = formatting.figure(low), formatting.figure(high)
    table.add_column(ends[0] + ends[1].rjust(_PLOT_WIDTH - len(ends[0])), no_wrap=True)
    for record in shown:
        if any(step is record for step in steps):
            table.add_section()
        dot = Text()
        if metric := record.result.metrics.get(name):
            place = round((metric.value - low) / (high - low or 1) * (_PLOT_WIDTH - 1))
            dot = Text.assemble(("·" * place, "dim"), "●")
        commit = Text(formatting.text(record.provenance.git_commit or "")[:7])
        table.add_row(
            formatting.moment(record.provenance.created), commit, *_outcome(record, name), dot
        )
    _print(table, len(line), console)


def _table(second: str, name: str) -> Table:
    table = Table(box=box.HORIZONTALS, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("when", no_wrap=True)
    table.add_column(second, no_wrap=True, overflow="fold")
    table.add_column(Text(formatting.text(name)), justify="right", no_wrap=True)
    table.add_column("status", no_wrap=True)
    return table


def _outcome(record: Record, name: str) -> tuple[Text, Text]:
    metric, state = record.result.metrics.get(name), formatting.state(record.result)
    figure = formatting.text(formatting.quantity(metric)) if metric else "-"
    return Text(figure), Text(state, formatting.STYLES[state])


def _print(table: Table, total: int, console: Console) -> None:
    console.print(table)
    if total > _MOST_ROWS:
        console.print(f"These are the last {_MOST_ROWS} of {total:,}. --format csv has them all.")
