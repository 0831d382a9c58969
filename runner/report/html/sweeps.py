"""The chart of a sweep: its main figure, along the key that was swept."""

from collections.abc import Iterator, Sequence

from runner.core.measurement import SUPERVISOR_METRICS, Metric
from runner.report import formatting
from runner.report.contents import Contents, Entry, grouped
from runner.report.html import chart
from runner.report.html.chart import Chart, Trace, axis, hovering, label, whiskers

_MOST_BARS = 60
_MOST_TICKS = 12


def main_figure(contents: Contents) -> Iterator[Chart]:
    """Throughput, or whatever a workload measures instead. Workloads don't share an axis."""
    workloads = grouped(contents.entries, lambda entry: entry.params["workload"])
    for workload, entries in workloads.items():
        names = formatting.ranked_metrics([entry.result for entry in entries])
        name = next((name for name in names if name not in SUPERVISOR_METRICS), "")
        measured = [entry for entry in entries if name in entry.result.metrics]
        shown = [entry for entry in entries if name in entry.result.metrics or entry.state == "oom"]
        if measured and shown[1:]:
            title = f"{name} of {workload}" if len(workloads) > 1 else name
            keys, lines = _lines(shown, contents.keys(shown))
            if any(len(line) > 1 for line in lines.values()):
                yield _line_chart(f"{title} against {keys[0]}", name, keys, lines, measured)
            elif len(shown) <= _MOST_BARS:
                yield _bar_chart(title, name, shown, contents.keys(shown))


def _lines(entries: Sequence[Entry], keys: list[str]) -> tuple[list[str], dict[str, list[Entry]]]:
    """The varied keys, the most finely swept number first, and the lines along that one."""
    varied = [key for key in keys if key != "role"]
    numeric = [k for k in varied if all(type(e.params.get(k)) in (int, float) for e in entries)]
    if not numeric:
        return [], {}
    key = max(numeric, key=lambda k: (len({e.params[k] for e in entries}), k == "batch_size"))
    others = [other for other in varied if other != key]
    lines = grouped(entries, lambda entry: formatting.values(entry.params, others))
    # A search's final run comes after the probe of the same value, and takes its place.
    points = {name: {e.params[key]: e for e in line} for name, line in lines.items()}
    return [key, *others], {name: [line[x] for x in sorted(line)] for name, line in points.items()}


def _line_chart(
    title: str, name: str, keys: list[str], lines: dict[str, list[Entry]], measured: Sequence[Entry]
) -> Chart:
    key, *others = keys
    traces: list[Trace] = []
    caption = _interval_caption(measured, name)
    for number, (line_name, line) in enumerate(lines.items()):
        points = [entry for entry in line if name in entry.result.metrics]
        metrics = [entry.result.metrics[name] for entry in points]
        traces.append(
            {
                "x": [e.params[key] for e in points],
                "y": [m.value for m in metrics],
                "name": label(line_name),
                "legendgroup": number,
                "mode": "lines+markers",
                "line": chart.stroke(number),
                "error_y": whiskers(metrics),
                "showlegend": bool(line_name),
                "marker": {"size": [15 if e.is_best else 7 for e in points], "opacity": 1}
                | {"symbol": ["star" if e.is_best else "circle" for e in points]},
                **hovering(entry.about(keys, name) for entry in points),
            }
        )
        if exhausted := [entry for entry in line if entry.state == "oom"]:
            traces.append(_crosses(exhausted, key, line_name, number))
    if any(entry.is_best for entry in measured):
        caption += " A star is a search's winner."
    values = sorted({entry.params[key] for line in lines.values() for entry in line})
    ticks = {"tickvals": values} if len(values) <= _MOST_TICKS else {}
    unit = measured[0].result.metrics[name].unit
    layout = {
        "xaxis": chart.spanning_axis(key, "", values) | ticks,
        "yaxis": axis(name, unit, rangemode="tozero"),
    }
    return Chart(title, caption, traces, layout | {"legend": chart.legend(others)})


def _crosses(entries: Sequence[Entry], key: str, line_name: str, number: int) -> Trace:
    """Out-of-memory points. Each line's are a size larger, so that they show where they meet."""
    return {
        "x": [entry.params[key] for entry in entries],
        "y": [0] * len(entries),
        "name": label(f"{line_name}: out of memory".lstrip(": ")),
        "mode": "markers",
        "legendgroup": number,
        "showlegend": True,
        "cliponaxis": False,
        "marker": {"symbol": "x-thin", "size": 9 + 3 * (number % 4)}
        | {"line": {"width": 2, "color": chart.colour(number)}},
        **hovering(entry.about([key]) + "\nout of memory" for entry in entries),
    }


def _bar_chart(title: str, name: str, entries: Sequence[Entry], keys: list[str]) -> Chart:
    unit = next(e.result.metrics[name].unit for e in entries if name in e.result.metrics)
    metrics = [entry.result.metrics.get(name, Metric(0)) for entry in entries]
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": list(range(len(entries))),
        "x": [metric.value for metric in metrics],
        "error_x": whiskers(metrics),
        "text": ["out of memory" if entry.state == "oom" else "" for entry in entries],
        "textposition": "outside",
        "marker": {"color": [chart.BAD if e.state == "fail" else chart.colour(0) for e in entries]},
        **hovering(entry.about(keys, name) for entry in entries),
    }
    rows = [entry.name(keys) for entry in entries]
    layout = {"xaxis": axis(name, unit), "yaxis": chart.row_axis(rows)}
    return Chart(title, _interval_caption(entries, name), [bars], layout, rows=len(entries))


def _interval_caption(entries: Sequence[Entry], name: str) -> str:
    if any(e.result.metrics.get(name, Metric(0)).low is not None for e in entries):
        return "Whiskers are 95% intervals over the repeats."
    return "For intervals, set measure.repeats=3."
