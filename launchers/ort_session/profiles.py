"""Reads what ONNX Runtime's profiler wrote."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.core.errors import RunnerError
from runner.core.measurement import Operator
from runner.worker.messages import Placement

from .session import PROVIDERS

_PRODUCTS = ("MatMul", "Gemm", "Conv", "Attention", "Einsum")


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


def placement(nodes: Sequence[Node], provider: str) -> Placement:
    details = [node.details for node in nodes]
    placed = Counter(node["provider"] for node in details)
    if placed and not placed[PROVIDERS[provider]]:
        raise RunnerError(
            f"the {provider} provider took none of the model's nodes; "
            f"they ran on {', '.join(placed)}"
        )
    products = [node for node in details if any(kind in node["op_name"] for kind in _PRODUCTS)]
    # A fused int8 product takes its activations as floats, so only its name tells.
    unquantised = [node for node in products if not re.search("^Q|Quant|Integer", node["op_name"])]
    in_fp32 = sum("float" in node["input_type_shape"][0] for node in unquantised)
    return Placement(placed, fp32_products=in_fp32, products=len(products))


def _usual_us(node: Node) -> float:
    """The mean of the faster half. Noise only adds time, and the profiler counts in whole µs."""
    faster = sorted(node.times_us)[: (len(node.times_us) + 1) // 2]
    return sum(faster) / len(faster)
