"""The charts of one figure against another: latency or accuracy, and throughput."""

from collections.abc import Iterator, Sequence

from runner.judge.search import merit
from runner.report import formatting
from runner.report.contents import Contents, Entry, grouped
from runner.report.html import chart
from runner.report.html.chart import Chart, Trace, axis, hovering, label

_MOST_LABELLED = 8


def latency(contents: Contents) -> Iterator[Chart]:
    """Only jobs that do the same work for a sample compete: a shorter sequence always wins."""
    name = next((name for name in contents.limits if name.startswith("latency")), "latency_p50")
    entries = _having(contents, name)
    # At one batch size, the one is the other's reciprocal.
    if len({entry.params.get("batch_size") for entry in entries}) > 1:
        yield from _against_throughput(contents, name, "latency", ("workload", "model", "seq_len"))


def accuracy(contents: Contents) -> Iterator[Chart]:
    """Any jobs compete that answer the same rows."""
    return _against_throughput(contents, "accuracy", "accuracy", ("workload.dataset",))


def _having(contents: Contents, name: str) -> list[Entry]:
    return [e for e in contents.entries if {name, "throughput"} <= e.result.metrics.keys()]


def _against_throughput(
    contents: Contents, name: str, title: str, apart_by: Sequence[str]
) -> Iterator[Chart]:
    entries = _having(contents, name)
    like = [key for key in apart_by if key in contents.keys(entries)]
    groups = grouped(entries, lambda entry: formatting.pairs(entry.params, like))
    if len(groups) == len(entries) or contents.comparisons:
        return
    frontiers = {group: _frontier(members, name) for group, members in groups.items()}
    keys = [key for key in contents.keys(entries) if key not in (*like, "role")]
    is_labelled = sum(map(len, frontiers.values())) <= _MOST_LABELLED
    traces = []
    for number, (group, best) in enumerate(frontiers.items()):
        rest = [entry for entry in groups[group] if all(entry is not each for each in best)]
        shared = {"name": label(group), "legendgroup": number}
        diamonds = {
            "mode": "lines+markers+text",
            "showlegend": bool(group),
            "cliponaxis": False,
            "line": {**chart.stroke(number), "width": 1, "shape": "hv"},
            "marker": {"symbol": "diamond", "size": 10},
            "text": [label(formatting.values(entry.params, keys)) for entry in best if is_labelled],
            "textposition": "top center",
            "textfont": {"size": 10},
        }
        symbols = ["x" if _has_failed(entry) else "circle" for entry in rest]
        dots = {"mode": "markers", "showlegend": False}
        dots["marker"] = {"color": chart.colour(number), "opacity": 0.5, "symbol": symbols}
        for points, style in ((best, diamonds), (rest, dots)):
            traces.append(_points(points, name, contents.varied) | shared | style)
    metrics = entries[0].result.metrics
    values = [entry.result.metrics[name].value for entry in entries]
    limits = [chart.threshold("x", limit) for key, limit in contents.limits.items() if key == name]
    layout = {
        "xaxis": chart.spanning_axis(name, metrics[name].unit, values),
        "yaxis": axis("throughput", metrics["throughput"].unit),
        "shapes": limits,
    }
    legend = f" ({', '.join(keys)})" if is_labelled else ""
    caption = f"Diamonds{legend} are the best trade-offs: no other job"
    caption += f" with the same {' and '.join(like)}" if like else ""
    caption += f" is better in both {title} and throughput."
    if any(_has_failed(entry) for entry in entries):
        caption += " Crosses failed, and so can't be best."
    if limits:
        caption += " Dashed in red: the limit."
    yield Chart(f"{title} against throughput", caption, traces, layout)


def _has_failed(entry: Entry) -> bool:
    return entry.is_trouble and entry.state != "inconclusive"


def _points(entries: Sequence[Entry], name: str, keys: Sequence[str]) -> Trace:
    return {
        "x": [entry.result.metrics[name].value for entry in entries],
        "y": [entry.result.metrics["throughput"].value for entry in entries],
        **hovering(entry.about(keys, "throughput", name) for entry in entries),
    }


def _frontier(entries: Sequence[Entry], name: str) -> list[Entry]:
    def merits(entry: Entry) -> tuple[float, float]:
        return merit(entry.result.metrics[name]), merit(entry.result.metrics["throughput"])

    best: list[Entry] = []
    for entry in sorted(entries, key=merits, reverse=True):
        if not _has_failed(entry) and (not best or merits(entry)[1] > merits(best[-1])[1]):
            best.append(entry)
    return best
