"""What a search makes of a job's result."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from runner.core.job import Job
from runner.core.measurement import Metric
from runner.core.result import Result, Search


def breaches(search: Search, result: Result) -> Iterator[tuple[str, bool]]:
    """Each limit that is broken, and whether it is a ceiling. A higher-is-better one is a floor."""
    for name, limit in search.limits.items():
        if metric := result.metrics.get(name):
            is_ceiling = metric.better != "higher"
            if metric.value > limit if is_ceiling else metric.value < limit:
                yield f"{name} is {'over' if is_ceiling else 'under'} {limit:g}", is_ceiling


def is_too_big(search: Search, result: Result) -> bool:
    return result.status == "oom" or any(is_ceiling for _, is_ceiling in breaches(search, result))


def is_eligible(search: Search, result: Result) -> bool:
    is_measured = result.status == "ok" and not unmeasured(search, result)
    return is_measured and not any(breaches(search, result))


def shortfall(search: Search, result: Result) -> float:
    """How far it is from its limits, as a sum of shares. 0 within them."""
    return sum(
        abs(result.metrics[name].value - limit) / (abs(limit) or 1)
        for name, limit in search.limits.items()
        if any(breaches(replace(search, limits={name: limit}), result))
    )


def merit(metric: Metric) -> float:
    return -metric.value if metric.better == "lower" else metric.value


def unmeasured(search: Search, result: Result) -> list[str]:
    """The metrics that the search needs, and that a job which ran well did not give."""
    needed = [*search.limits, *filter(None, [search.maximize])]
    return [name for name in needed if name not in result.metrics and result.status == "ok"]


def winners(search: Search, jobs: Sequence[Job], results: Sequence[Result]) -> list[Result | None]:
    """For each line, the full run that won, if one did."""
    steps = [(job.step, result) for job, result in zip(jobs, results, strict=True) if job.step]
    won = {s.line: r for s, r in steps if s.role == "final" and is_eligible(search, r)}
    return [won.get(line) for line in sorted({step.line for step, _ in steps})]
