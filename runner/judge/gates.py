"""Judges a figure against what was expected of it."""

from runner.core.measurement import Metric
from runner.core.result import CheckResult


def gate(name: str, metric: Metric | None, expected: float, tolerance: float) -> CheckResult:
    if metric is None:
        return CheckResult(name, "fail", f"{name} was not measured; {expected:g} was expected")
    if metric.better is None:
        return CheckResult(
            name, "fail", f"{name} has no direction; give it better: higher or lower"
        )
    higher = metric.better == "higher"
    margin = abs(expected) * tolerance
    limit = expected - margin if higher else expected + margin
    within = metric.value > limit if higher else metric.value < limit
    # With no margin at all, meeting the expectation exactly is no miss.
    passed = within or metric.value == expected
    basis = f"{expected:g} {'less' if higher else 'plus'} {tolerance * 100:g}%"
    return CheckResult(
        name, "pass" if passed else "fail", f"{relation(metric.value, limit)} ({basis})"
    )


def relation(value: float, limit: float) -> str:
    """`243.1 > 235.2`, with as many digits as it takes to tell the two apart."""
    digits = next((n for n in range(5, 13) if f"{value:.{n}g}" != f"{limit:.{n}g}"), None)
    if digits is None:
        return f"{value:g} = {limit:g}"
    return f"{value:.{digits}g} {'>' if value > limit else '<'} {limit:.{digits}g}"
