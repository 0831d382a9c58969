"""The chart of latency against throughput."""

from collections.abc import Iterator, Sequence

from runner.report import formatting
from runner.report.contents import Contents, Entry, grouped
from runner.report.html import chart
from runner.report.html.chart import Chart, Trace, axis, hovering, label

_MOST_LABELLED = 8


def trade_offs(contents: Contents) -> Iterator[Chart]:
    """Only jobs that do the same work for a sample compete: a shorter sequence always wins."""
    latency = next((name for name in contents.limits if name.startswith("latency")), "latency_p50")
    entries = [e for e in contents.entries if {latency, "throughput"} <= e.result.metrics.keys()]
    like = [key for key in ("workload", "model", "seq_len") if key in contents.keys(entries)]
    groups = grouped(entries, lambda entry: formatting.pairs(entry.params, like))
    # At one batch size, the one is the other's reciprocal.
    is_trade = len({entry.params.get("batch_size") for entry in entries}) > 1
    if not is_trade or len(groups) == len(entries) or contents.comparisons:
        return
    frontiers = {name: _frontier(group, latency) for name, group in groups.items()}
    keys = [key for key in contents.keys(entries) if key not in (*like, "role")]
    is_labelled = sum(map(len, frontiers.values())) <= _MOST_LABELLED
    traces = []
    for number, (name, best) in enumerate(frontiers.items()):
        rest = [entry for entry in groups[name] if all(entry is not each for each in best)]
        shared = {"name": label(name), "legendgroup": number}
        diamonds = {
            "mode": "lines+markers+text",
            "showlegend": bool(name),
            "cliponaxis": False,
            "line": {**chart.stroke(number), "width": 1, "shape": "hv"},
            "marker": {"symbol": "diamond", "size": 10},
            "text": [label(formatting.values(entry.params, keys)) for entry in best if is_labelled],
            "textposition": "top center",
            "textfont": {"size": 10},
        }
        dots = {"mode": "markers", "showlegend": False}
        dots["marker"] = {"color": chart.colour(number), "opacity": 0.5}
        for points, style in ((best, diamonds), (rest, dots)):
            traces.append(_points(points, latency, contents.varied) | shared | style)
    metrics = entries[0].result.metrics
    latencies = [_figures(entry, latency)[0] for entry in entries]
    limits = [chart.threshold("x", ms) for name, ms in contents.limits.items() if name == latency]
    layout = {
        "xaxis": chart.spanning_axis(latency, metrics[latency].unit, latencies),
        "yaxis": axis("throughput", metrics["throughput"].unit),
        "shapes": limits,
    }
    legend = f" ({', '.join(keys)})" if is_labelled else ""
    caption = f"Diamonds{legend} are the best trade-offs: no like job "
    caption += "has less latency and more throughput."
    if limits:
        caption += " Dashed in red: the limit."
    yield Chart("latency against throughput", caption, traces, layout)


def _figures(entry: Entry, latency: str) -> tuple[float, float]:
    return entry.result.metrics[latency].value, entry.result.metrics["throughput"].value


def _points(entries: Sequence[Entry], latency: str, keys: Sequence[str]) -> Trace:
    figures = [_figures(entry, latency) for entry in entries]
    return {
        "x": [x for x, _ in figures],
        "y": [y for _, y in figures],
        **hovering(entry.about(keys, "throughput", latency) for entry in entries),
    }


def _frontier(entries: Sequence[Entry], latency: str) -> list[Entry]:
    best: list[Entry] = []
    for entry in sorted(entries, key=lambda e: (_figures(e, latency)[0], -_figures(e, latency)[1])):
        if not best or _figures(entry, latency)[1] > _figures(best[-1], latency)[1]:
            best.append(entry)
    return best
