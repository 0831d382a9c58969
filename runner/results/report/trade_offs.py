"""The chart of latency against throughput."""

from collections.abc import Iterator, Sequence

from runner.results import words
from runner.results.report import chart
from runner.results.report.chart import Chart, Trace, axis, grouped, hovering, label
from runner.results.report.contents import Contents, Entry

_LATENCY = "latency_p50"
_MOST_LABELLED = 2


def trade_offs(contents: Contents) -> Iterator[Chart]:
    """Only jobs that do the same work for a sample compete: a shorter sequence always wins."""
    entries = [e for e in contents.entries if {_LATENCY, "throughput"} <= e.result.metrics.keys()]
    keys = [key for key in ("workload", "model", "seq_len") if key in contents.varied]
    groups = grouped(entries, lambda entry: words.pairs(entry.params, keys))
    # At one batch size, the one is the other's reciprocal.
    is_trade = len({entry.params.get("batch_size") for entry in entries}) > 1
    if not is_trade or len(groups) == len(entries) or contents.comparisons:
        return
    traces = []
    for number, (name, group) in enumerate(groups.items()):
        best, own = _frontier(group), words.varied([entry.params for entry in group])
        rest = [entry for entry in group if entry.number not in {each.number for each in best}]
        names = [words.values(e.params, own) for e in best]
        shared = {"name": label(name), "legendgroup": number}
        stars = {
            "mode": "lines+markers+text",
            "showlegend": bool(name),
            "cliponaxis": False,
            "line": {**chart.stroke(number), "width": 1, "shape": "hv"},
            "marker": {"symbol": "star", "size": 12},
            "text": list(map(label, names)) if len(groups) <= _MOST_LABELLED else [],
            "textposition": "top center",
            "textfont": {"size": 10},
        }
        dots = {"mode": "markers", "showlegend": False}
        dots["marker"] = {"color": chart.colour(number), "opacity": 0.5}
        traces += [
            _points(best, contents) | shared | stars,
            _points(rest, contents) | shared | dots,
        ]
    latencies = [_figures(entry)[0] for entry in entries]
    layout = {
        "xaxis": chart.spanning_axis(_LATENCY, "ms", latencies),
        "yaxis": axis("throughput", entries[0].result.metrics["throughput"].unit),
    }
    caption = "Stars are the best trade-offs: no like job has less latency and more throughput."
    yield Chart("latency against throughput", caption, traces, layout)


def _figures(entry: Entry) -> tuple[float, float]:
    return entry.result.metrics[_LATENCY].value, entry.result.metrics["throughput"].value


def _points(entries: Sequence[Entry], contents: Contents) -> Trace:
    return {
        "x": [_figures(e)[0] for e in entries],
        "y": [_figures(e)[1] for e in entries],
        **hovering(e.about(contents.varied, "throughput", _LATENCY) for e in entries),
    }


def _frontier(entries: Sequence[Entry]) -> list[Entry]:
    best: list[Entry] = []
    for entry in sorted(entries, key=lambda entry: (_figures(entry)[0], -_figures(entry)[1])):
        if not best or _figures(entry)[1] > _figures(best[-1])[1]:
            best.append(entry)
    return best
