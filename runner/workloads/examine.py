"""Finds out how a model really runs, in a process of its own: a profile costs time and memory."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

from runner.core.errors import RunnerError
from runner.core.inference import Evidence, Examine
from runner.workloads.batches import Batch, generate
from runner.workloads.calls import is_float_tensor, require_finite
from runner.workloads.profiles import take_nodes
from runner.workloads.program import carry_out, leave_facts
from runner.workloads.session import PROVIDERS, explained, open_session

_PRODUCTS = ("MatMul", "Gemm", "Conv", "Attention", "Einsum")


def main(args: list[str]) -> int:
    return carry_out(Examine, examine, args)


def examine(order: Examine) -> None:
    batches = generate(order.model.feeds, order.batches)
    session = open_session(order.model.path, order.session, profile_prefix="profile")
    outputs = _float_outputs(session, batches[:1])
    nodes = [node.details for node in take_nodes(Path(session.end_profiling()))]
    outputs += _float_outputs(session, batches[1:])
    del session

    evidence = evidence_of(nodes, order.session.provider)
    if order.original and outputs:
        # On the CPU, because a GPU's fp32 may be TF32, and the original may not fit on it.
        on_cpu = replace(
            order.session, provider="cpu", provider_options={}, input_tuning_results=None
        )
        expected = _float_outputs(open_session(order.original.path, on_cpu), batches)
        evidence = replace(evidence, output_error=relative_error(outputs, expected))
    leave_facts({"evidence": evidence})


def evidence_of(nodes: Sequence[dict[str, Any]], provider: str) -> Evidence:
    """`nodes` are the profiler's details of each node that ran."""
    placement = Counter(node["provider"] for node in nodes)
    if placement and not placement[PROVIDERS[provider]]:
        raise RunnerError(
            f"the {provider} provider took none of the model's nodes; "
            f"they ran on {', '.join(placement)}"
        )
    products = [node for node in nodes if any(kind in node["op_name"] for kind in _PRODUCTS)]
    # A fused int8 product takes its activations as floats, so only its name tells.
    unquantised = [node for node in products if not re.search("^Q|Quant|Integer", node["op_name"])]
    in_fp32 = sum("float" in node["input_type_shape"][0] for node in unquantised)
    return Evidence(placement, fp32_products=in_fp32, products=len(products))


def relative_error(outputs: Sequence[Any], expected: Sequence[Any]) -> float:
    """The L2 norm of the differences over that of the expected values, across all outputs."""
    error = norm = 0.0
    for ours, theirs in zip(outputs, expected, strict=True):
        if ours.shape != theirs.shape:
            raise RunnerError(
                f"an output has the shape {list(ours.shape)}, but {list(theirs.shape)} in fp32"
            )
        exact = theirs.astype(np.float64)
        error += np.square(ours - exact).sum()
        norm += np.square(exact).sum()
    return math.sqrt(error / (norm or 1.0))


def _float_outputs(session: ort.InferenceSession, batches: Sequence[Batch]) -> list[Any]:
    kept: list[Any] = []
    for batch in batches:
        with explained("run the model"):
            outputs = session.run(None, batch)
        require_finite(session, outputs)
        kept += filter(is_float_tensor, outputs)
    return kept
