"""`runner history [key=value ...] [FOLDER ...]`."""

import json
import shlex
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from rich.console import Console
from rich.text import Text

from runner import api
from runner.core.errors import RunnerError, suggest
from runner.judge import levels
from runner.plan.filters import parse_filters
from runner.plan.library import Library
from runner.plan.overrides import spell
from runner.results import delimited, history, history_text, words
from runner.results.folders import find_runs
from runner.results.history import Record
from runner.results.history_text import Shift
from runner.results.run import Run


def main(args: Namespace) -> int:
    folders = [word for word in args.words if api.is_folder(word)]
    wanted = parse_filters(
        [w for w in args.words if w not in folders], Library.open(args.config_dir)
    )
    folders += map(str, wanted.pop("output_dir", []))
    stored = history.records(_runs(folders or ["outputs"]))
    found = history.select(stored, wanted) if stored else []
    if not found:
        print(f"no job matches, of {len(stored):,} that are stored", file=sys.stderr)
    if args.format == "json":
        print(json.dumps([record.to_json() for record in found]))
    elif args.format == "csv":
        print(delimited.table(history.to_rows(found), ","), end="")
    elif found:
        _show(found, _metric(found, args.metric), Console(highlight=False))
    return 0


def _runs(tops: Sequence[str]) -> Iterator[Run]:
    seen = set()
    for top in (Path(word).expanduser() for word in tops):
        if not top.is_dir():
            cure = "Name a folder that holds runs, or filter with key=value."
            raise RunnerError(f"{top} is not a folder. {cure}")
        for folder in find_runs(top):
            if (real := folder.resolve()) not in seen:
                seen.add(real)
                try:
                    run = api.load(folder)
                    datetime.fromisoformat(run.provenance.created)
                    yield run
                except (RunnerError, OSError, ValueError) as error:
                    print(words.text(f"skipped {folder}: {error}"), file=sys.stderr)


def _metric(found: Sequence[Record], chosen: str | None) -> str:
    names = words.ranked_metrics([record.result for record in found])
    if chosen and chosen not in names:
        raise RunnerError(
            f"--metric {chosen} was measured by none of these. {suggest(chosen, names)}"
        )
    return chosen or next(iter(names), "throughput")


def _show(found: Sequence[Record], name: str, console: Console) -> None:
    lines = history.series(found)
    if len(lines) == 1 and lines[0][1:]:
        shifts = _shifts(lines[0], name)
        history_text.show_trend(lines[0], name, shifts, console)
        history_text.show_shifts(shifts, name, console)
        if sum(name in record.result.metrics for record in lines[0]) < 2 * levels.SHORTEST:
            console.print(f"\nFinding a change of level takes {2 * levels.SHORTEST} runs or more.")
        elif not shifts:
            console.print("\nNo change of level stands out from the noise.")
        return
    history_text.show_list(found, name, console)
    if lines[1:]:
        longest = max(reversed(lines), key=len)
        narrowing = [spell((key,), v) for key, v in history.narrowing(longest, lines).items()]
        hint = f"\n{len(lines):,} different jobs. For a trend, add keys: {shlex.join(narrowing)}"
        console.print(Text(words.text(hint)), soft_wrap=True)


def _shifts(line: Sequence[Record], name: str) -> list[Shift]:
    measured = [r for r in line if r.result.status == "ok" and name in r.result.metrics]
    return [
        Shift(measured[change.position - 1], measured[change.position], change.before, change.after)
        for change in levels.changes([record.result.metrics[name].value for record in measured])
    ]
