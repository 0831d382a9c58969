"""A report as one HTML file, with its script and style inside it."""

import shlex
from collections.abc import Mapping
from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from runner.report import formatting
from runner.report.contents import Contents
from runner.report.html import comparisons, sweeps, trade_offs, within_jobs
from runner.report.verdict import verdict
from runner.results.fingerprint import of_result
from runner.results.run import Run

_CHARTS = (
    *(comparisons.ratios, comparisons.causes, sweeps.main_figure),
    *(trade_offs.accuracy, trade_offs.latency),
    *(within_jobs.curves, within_jobs.stages, within_jobs.latencies),
)


def to_html(contents: Contents) -> str:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else formatting.text(value),
    )
    charts = [each for draw in _CHARTS for each in draw(contents)]
    return environment.from_string(_asset("page.html")).render(
        contents=contents,
        charts=charts,
        figures=[{"data": each.traces, "layout": each.layout} for each in charts],
        machines=_side_by_side([_machine(run) for run in contents.runs.values()]),
        verdict=verdict,
        formatting=formatting,
        join=shlex.join,
        style=Markup(_asset("page.css")),
        script=Markup(_asset("page.js")),
        plotly=Markup(get_plotlyjs() if charts else ""),
    )


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def _machine(run: Run) -> dict[str, str]:
    """Every value that one of its jobs met."""
    met: dict[str, dict[str, None]] = {}
    for result in run.jobs:
        for key, value in of_result(result, run.provenance).items():
            if value and not key.endswith("sha256"):
                met.setdefault(key, {})[formatting.text(value)] = None
    return {key: ", ".join(values) for key, values in met.items()}


def _side_by_side(columns: list[dict[str, str]]) -> Mapping[str, list[Any]]:
    keys = dict.fromkeys(key for column in columns for key in column)
    return {key: [column.get(key, "") for column in columns] for key in keys}
