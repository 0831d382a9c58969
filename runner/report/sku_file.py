"""A SKU's file, from what a calibration measured."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from runner.core.measurement import Metric
from runner.core.result import Calibration, varied_keys
from runner.report import formatting

_LEAST_TOLERANCE, _MOST_TOLERANCE = 0.02, 0.9


@dataclass(frozen=True)
class Case:
    workload: str
    settings: Mapping[str, Any]
    name: str
    metric: Metric
    repeats: Sequence[float]

    @property
    def noise(self) -> float:
        """Room for the expectation to be off by its interval, and a later run by as much again."""
        value = self.metric.value
        margin = 0.0 if self.metric.high is None else self.metric.high - value
        return max(2 * margin, *(abs(each - value) for each in self.repeats)) / abs(value or 1)


def tolerance(cases: Sequence[Case]) -> float:
    noise = max(case.noise for case in cases)
    return min(max(_LEAST_TOLERANCE, math.ceil(noise * 100) / 100), _MOST_TOLERANCE)


def sku_file(calibration: Calibration, cases: Sequence[Case]) -> str:
    hardware, command = calibration.hardware, calibration.command
    lines = [f"# {hardware['match']}, as calibrated.", f"# Written by: {' '.join(command.split())}"]
    lines += [*_pairs(hardware, ""), "workloads:"]
    for workload in dict.fromkeys(case.workload for case in cases):
        own = [case for case in cases if case.workload == workload]
        in_cases = [
            *varied_keys([case.settings for case in own]),
            "precision",
            "seq_len",
            "batch_size",
        ]
        shared = {key: value for key, value in own[0].settings.items() if key not in in_cases}
        lines += [f"  {workload}:", *_pairs(shared, "    ")]
        lines += [
            f"    tolerance: {tolerance(own):g}  # Covers the noise within that one run.",
            "    cases:",
        ]
        for case in own:
            row = {key: value for key, value in case.settings.items() if key in in_cases}
            row["expect"] = {case.name: float(f"{case.metric.value:.4g}")}
            spread = " to ".join(formatting.figure(end(case.repeats)) for end in (min, max))
            lines.append(
                f"      # {len(case.repeats)} repeats: {spread} {case.metric.unit}".rstrip()
            )
            lines.append(f"      - {_flow(row)}")
    return "\n".join(lines) + "\n"


def _pairs(settings: Mapping[str, Any], indent: str) -> list[str]:
    return [indent + _flow({key: value})[1:-1] for key, value in settings.items()]


def _flow(row: Mapping[str, Any]) -> str:
    return yaml.safe_dump(dict(row), default_flow_style=True, sort_keys=False, width=10**6).strip()
