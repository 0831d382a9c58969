"""What one attempt measured."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from runner.core.settings import Check

Better = Literal["higher", "lower"]
Status = Literal["ok", "failed", "oom", "timeout", "skipped", "interrupted", "planned"]

BLOCKS = "blocks"
"""The series that holds a compared figure for each block of a paired attempt."""
LATENCY_PERCENTILES = "latency_percentiles"
"""The series that holds the latency at each percentile from 0 to 100, for a report."""
SUPERVISOR_METRICS = ("peak_memory", "peak_device_memory", "energy")
"""What the runner itself measures, whatever the launcher."""


@dataclass(frozen=True)
class Metric:
    """A figure. `low` and `high` bound its confidence interval, where it has one."""

    value: float
    unit: str = ""
    better: Better | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Operator:
    """What one type of operator costs in one call of a model."""

    calls: int
    ms: float
    providers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Answer:
    """What a model gave for its first inputs. `inputs` and `digest` are hashes."""

    inputs: str
    digest: str
    shapes: tuple[tuple[int, ...], ...]
    sample: tuple[float, ...]


@dataclass(frozen=True)
class Measurement:
    """What a launcher read from an attempt's folder. What was not measured is absent."""

    metrics: Mapping[str, Metric] = field(default_factory=dict)
    series: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """The values behind a metric in time order, for `trend` and `last` checks."""
    notes: tuple[str, ...] = ()
    """Anything that weakens a figure."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Evidence of what ran: package versions, content hashes, the active provider."""
    checks: tuple[Check, ...] = ()
    """What the judge should check besides the job's own checks."""
    answer: Answer | None = None
    operators: Mapping[str, Operator] = field(default_factory=dict)
    """Internal, like `answer`: what our own workers give for a comparison."""


@dataclass(frozen=True, kw_only=True)
class Attempt(Measurement):
    """One process tree's outcome, as stored in its measurement.json."""

    status: Status
    reason: str | None = None
    started: bool = True
    """False if the job was skipped, or its preparation failed."""
    pair: int | None = None
    """In a comparison, the number that it shares with the other side's attempt."""
    crowded: bool = False
    """It was set aside, because the two sides could not run at once."""
    command: tuple[str, ...] = ()
    wall_s: float = 0.0
    printed: tuple[str, ...] = ()
    """The patterns of the job's `output` checks that did appear."""

    @classmethod
    def unstarted(cls, status: Status, reason: str) -> "Attempt":
        return cls(status=status, reason=reason, started=False)
