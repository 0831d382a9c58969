"""A comparison's verdict as a sentence."""

from runner.core.launcher import RUN_TIME
from runner.core.measurement import Metric
from runner.core.result import Comparison

_TIMES = ("s", "ms", "us", "µs", "ns", "min")


def change(name: str, metric: Metric, ratio: float, low: float | None, high: float | None) -> str:
    """Such as `6.1% slower (5.2 to 7.0%)`, or `peak_memory is 3.0% higher`."""
    is_speed = (
        name in ("throughput", RUN_TIME) or metric.unit in _TIMES or metric.unit.endswith("/s")
    )
    if is_speed:
        down, up = ("slower", "faster") if metric.better == "higher" else ("faster", "slower")
    else:
        down, up = "lower", "higher"

    def worded(value: float) -> str:
        return f"{_percent(value)}% {up if value > 1 else down}"

    subject = "" if is_speed else f"{name} is "
    if ratio == low == high == 1:
        return f"{subject}exactly equal"
    if low is None or high is None or low == high:
        return subject + worded(ratio)
    if low < 1 < high:
        ends = (low, high) if metric.better == "higher" else (high, low)  # The worse one first.
        return f"{subject}{worded(ratio)} ({worded(ends[0])} to {worded(ends[1])})"
    near, far = (low, high) if ratio > 1 else (high, low)
    return f"{subject}{worded(ratio)} ({_percent(near)} to {_percent(far)}%)"


def verdict(result: Comparison, metric: Metric, *more: str) -> str:
    assert result.verdict is not None
    assert result.ratio is not None
    found = change(result.metric, metric, result.ratio, result.low, result.high)
    basis = f"over {result.pairs} pairs" if result.paired else "from unpaired runs"
    terms = f"That is {result.metric} {basis}, with a tolerance of {result.tolerance * 100:g}%."
    return " ".join(filter(None, [f"{result.verdict.capitalize()}: {found}.", terms, *more]))


def verdict_in_first_release(result: Comparison) -> str:
    """A run that it stored still gives the very results that it had."""
    allowed = f"the {result.tolerance * 100:g}% tolerance"
    meaning = {
        "pass": f"it is no worse than {allowed} allows",
        "fail": f"it is worse than {allowed} allows",
        "inconclusive": f"it can't be told whether that is within {allowed}",
    }[str(result.verdict)]
    return (
        f"The candidate's {result.metric} is {result.ratio:.3f} times the baseline's "
        f"({result.low:.3f} to {result.high:.3f}, {result.pairs} pairs), so {meaning}: "
        f"{result.verdict}."
    )


def _percent(ratio: float) -> str:
    share = abs(ratio - 1) * 100
    return f"{share:.{1 if share < 19.95 else 0}f}"
