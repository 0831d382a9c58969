"""Metrics by pattern or by JSON key: how every launcher reads other people's programs."""

import json
import math
import re
import statistics
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from runner.core import logs
from runner.core.errors import RunnerError, SettingError
from runner.core.measurement import Better, Measurement, Metric
from runner.core.settings import compile_pattern
from runner.core.typed import Index

_KEPT_VALUES = 50_000
_NON_FINITE = re.compile(r"[-+]?\b(?:nan|inf|infinity)\b", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")


@dataclass(frozen=True)
class Source:
    """Where a metric's values are, and how they become one figure."""

    pattern: str | None = None
    file: str | None = None
    key: str | None = None
    unit: str = ""
    better: Better | None = None
    skip: Index = 0
    reduce: Literal["mean", "harmonic", "median", "min", "max", "first", "last"] = "mean"
    optional: bool = False

    def __post_init__(self) -> None:
        if self.pattern is None:
            if not (self.file and self.key):
                raise SettingError("pattern", "is not set", "Give a pattern, or a file and a key.")
        elif self.file or self.key:
            raise SettingError("pattern", "is set as well as a file or key", "Keep one of them.")
        elif compile_pattern(self.pattern, "pattern").groups != 1:
            cure = r"Put the number in (...), as in 'loss: (\S+)', and write others as (?:...)."
            raise SettingError("pattern", "must have exactly one group", cure)


def read_metrics(sources: Mapping[str, Source], folder: Path, cwd: Path) -> Measurement:
    """Reads an attempt's logs once. A source's file is relative to `cwd`."""
    found = {name: _Series(name, source) for name, source in sources.items()}
    _scan([(re.compile(s.source.pattern), s) for s in found.values() if s.source.pattern], folder)
    for series in found.values():
        if series.source.file:
            for value in _json_values(series, cwd / series.source.file, folder):
                series.add(value)
    present = {name: s for name, s in found.items() if s.count or not s.source.optional}
    return Measurement(
        metrics={name: series.metric() for name, series in present.items()},
        series={name: series.values() for name, series in present.items() if series.count > 1},
        notes=tuple(
            f"{name} has {series.count:,} values; its median and trend use an even sample"
            for name, series in present.items()
            if series.count > 2 * _KEPT_VALUES
        ),
    )


class _Series:
    """A metric's values in bounded memory: the latest whole, and an even sample of the rest."""

    def __init__(self, name: str, source: Source) -> None:
        self.name, self.source = name, source
        self.count = self._skipped = 0
        self._total, self._min, self._max = 0.0, math.inf, -math.inf
        self._reciprocals = 0.0
        self._latest: deque[float] = deque()
        self._earlier: list[float] = []
        self._stride = 1

    def add(self, text: object) -> None:
        value = self._number(text)  # A NaN fails the job even among the skipped values.
        if self._skipped < self.source.skip:
            self._skipped += 1
            return
        self.count += 1
        self._total += value
        self._reciprocals += 1 / value if value > 0 else math.inf
        self._min, self._max = min(self._min, value), max(self._max, value)
        self._latest.append(value)
        if len(self._latest) > _KEPT_VALUES:
            oldest = self._latest.popleft()
            if (self.count - _KEPT_VALUES - 1) % self._stride == 0:
                self._earlier.append(oldest)
            if len(self._earlier) > _KEPT_VALUES:
                self._earlier, self._stride = self._earlier[::2], self._stride * 2

    def values(self) -> tuple[float, ...]:
        return (*self._earlier, *self._latest)

    def metric(self) -> Metric:
        if not self.count:
            raise RunnerError(self._why_empty())
        values = self.values()
        figures = {
            "mean": self._total / self.count,
            "harmonic": self.count / self._reciprocals,
            "median": statistics.median([*self._earlier, *list(self._latest)[:: self._stride]]),
            "min": self._min,
            "max": self._max,
            "first": values[0],
            "last": values[-1],
        }
        return Metric(figures[self.source.reduce], self.source.unit, self.source.better)

    def _number(self, text: object) -> float:
        # `(\S+)` also takes the punctuation after a number.
        word = str(text).strip().rstrip(",;:.)]}")
        try:
            value = float(word.replace(",", "") if _GROUPED.fullmatch(word) else word)
        except ValueError:
            raise RunnerError(f"{self.name} is {str(text)[:40]!r}, which is not a number") from None
        if not math.isfinite(value):
            raise RunnerError(f"{self.name} is {word} at value {self._skipped + self.count + 1}")
        return value

    def _why_empty(self) -> str:
        if self._skipped:
            return f"{self.name} has only {self._skipped} values, and skip={self.source.skip}"
        if self.source.pattern:
            return f"no line of output matches {self.name}'s pattern, {self.source.pattern}"
        return f"{self.source.file} has no values under {self.source.key}"


def _scan(patterns: list[tuple[re.Pattern[str], _Series]], folder: Path) -> None:
    shown: list[list[str]] = []
    for line in logs.lines(folder) if patterns else ():
        matches = [pattern.findall(line) for pattern, _ in patterns]
        if "nan" in (lower := line.lower()) or "inf" in lower:
            pairs = zip(patterns, matches, strict=True)
            matches = [found or _non_finite(pattern, line) for (pattern, _), found in pairs]
        # A progress bar draws one step many times. Those figures count once.
        if not (matches == shown and isinstance(line, logs.Redrawn)):
            for (_, series), texts in zip(patterns, matches, strict=True):
                for text in texts:
                    series.add(text)
        if any(matches) or not isinstance(line, logs.Redrawn):
            shown = matches


def _non_finite(pattern: re.Pattern[str], line: str) -> list[str]:
    """A NaN or infinity where the pattern wants digits. Missing it would let a divergence pass."""
    for word in _NON_FINITE.finditer(line):
        for number in ("1.0", "1", "1.0e+00"):
            mended = line[: word.start()] + number + line[word.end() :]
            if any(m.start(1) <= word.start() < m.end(1) for m in pattern.finditer(mended)):
                return [word[0]]
    return []


def _json_values(series: _Series, file: Path, folder: Path) -> list[Any]:
    try:
        # By the file system's own clock: the runner wrote `command` just before the start.
        stale = file.stat().st_mtime_ns < (folder / "command").stat().st_mtime_ns
        data = json.loads(file.read_bytes())
    except OSError as error:
        if series.source.optional:
            return []
        raise RunnerError(f"{file}, which holds {series.name}: {error.strerror}") from None
    except ValueError as error:
        raise RunnerError(f"{file}, which holds {series.name}, is not JSON: {error}") from None
    if stale and series.source.optional:
        return []
    if stale:
        raise RunnerError(f"{file} is left from an earlier run: this job did not write it")
    return _under(data, str(series.source.key))


def _under(data: Any, key: str) -> list[Any]:
    """The values at a dotted key. A list on the way gives one from each item."""
    if isinstance(data, list):
        return [value for item in data for value in _under(item, key)]
    if not key:
        return [data]
    if not isinstance(data, dict):
        return []
    head, _, rest = (key, "", "") if key in data else key.partition(".")
    return _under(data[head], rest) if head in data else []
