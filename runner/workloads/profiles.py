"""Reads what ONNX Runtime's profiler wrote."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.core.measurement import Operator


@dataclass(frozen=True)
class Node:
    """A node that was executed. `details` are the profiler's: op_name, provider, input types."""

    details: dict[str, Any]
    times_us: list[float]


def take_nodes(profile: Path) -> list[Node]:
    """Removes the file too, which is often far larger than all else in the attempt's folder."""
    events = json.loads(profile.read_bytes())
    profile.unlink()
    nodes: dict[str, Node] = {}
    for event in events:
        if event["name"].endswith("_kernel_time"):
            nodes.setdefault(event["name"], Node(event["args"], [])).times_us.append(event["dur"])
    return list(nodes.values())


def operators(nodes: Iterable[Node], calls: int) -> dict[str, Operator]:
    """What each operator type costs in one of the `calls` that were profiled."""
    by_type = defaultdict(list)
    for node in nodes:
        by_type[node.details["op_name"]].append(node)
    return {
        name: Operator(
            calls=round(sum(len(node.times_us) for node in alike) / calls),
            ms=sum(_usual_us(node) * len(node.times_us) for node in alike) / calls / 1000,
            providers=tuple(sorted({node.details["provider"] for node in alike})),
        )
        for name, alike in by_type.items()
    }


def _usual_us(node: Node) -> float:
    """The mean of the faster half. Noise only adds time, and the profiler counts in whole µs."""
    faster = sorted(node.times_us)[: (len(node.times_us) + 1) // 2]
    return sum(faster) / len(faster)
