"""Reads a model's outline from its graph."""

import math
import re
from collections import Counter
from pathlib import Path

import onnx
from onnx import TensorProto

from runner.models import noise, storage
from runner.models.axis_uses import AxisUses
from runner.models.embedding_limits import EmbeddingLimits
from runner.models.outline import GraphInput, Outline

_NUMPY_NAMES = {"FLOAT": "float32", "FLOAT16": "float16", "DOUBLE": "float64", "STRING": "str"} | {
    name.upper(): name
    for name in ("bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
}
_FLOATS = {"FLOAT": "fp32", "FLOAT16": "fp16", "BFLOAT16": "bf16", "DOUBLE": "fp64"}
_PACKED = {"MatMulFpQ4": "int4", "QMoE": "int4", "GemmFloat8": "fp8"}
_INTEGER_OPERATORS = ("Integer", "QLinear", "DynamicQuantize", "QAttention", "QGemm", "QOrdered")


def survey(path: Path) -> Outline:
    model = storage.load_graph(path)
    limits, uses = EmbeddingLimits(model.graph), AxisUses(model.graph)
    # Old exporters list the weights among the inputs.
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [
        _input(value, limits, uses) for value in model.graph.input if value.name not in weights
    ]
    data_files: dict[str, int] = {}
    for _, where in storage.external_data(model):
        end = (where.offset or 0) + (where.length or 0)
        data_files[where.location] = max(end, data_files.get(where.location, 0))
    is_random = any(noise.sources(model.graph))
    return Outline(
        tuple(inputs), _precision(model.graph), limits.max_seq_len, data_files, is_random
    )


def _input(value: onnx.ValueInfoProto, limits: EmbeddingLimits, uses: AxisUses) -> GraphInput:
    tensor = value.type.tensor_type
    shape: tuple[object, ...] | None = None
    if tensor.HasField("shape"):
        shape = tuple(d.dim_value if d.dim_value > 0 else d.dim_param for d in tensor.shape.dim)
    elif rank := uses.rank(value.name):
        shape = ("",) * rank
    return GraphInput(
        value.name,
        _NUMPY_NAMES.get(TensorProto.DataType.Name(tensor.elem_type)),
        shape,
        limits.table_rows.get(value.name),
        limits.roles.get(value.name),
        uses.of(value.name, len(shape or ())),
    )


def _precision(graph: onnx.GraphProto) -> str:
    """The type of its quantised weights if it has any, or else of most of its weights."""
    nodes = list(storage.nodes(graph))
    types = {tensor.name: tensor.data_type for tensor in storage.tensors(graph)}
    for node in nodes:
        if node.op_type == "MatMulNBits":
            return f"int{storage.attribute(node, 'bits', 4)}"
        if node.op_type == "MatMulBnb4":
            return "nf4" if storage.attribute(node, "quant_type", 0) else "fp4"
        if node.op_type in _PACKED:
            return _PACKED[node.op_type]
    if any(mark in node.op_type for node in nodes for mark in _INTEGER_OPERATORS):
        return "int8"
    # In the QDQ format, ordinary operators read weights through DequantizeLinear.
    quantised = Counter(
        TensorProto.DataType.Name(types.get(node.input[0], TensorProto.INT8)).removeprefix("U")
        for node in nodes
        if node.op_type in ("DequantizeLinear", "GatherBlockQuantized")
        if types.get(node.input[0]) != TensorProto.INT32  # Biases.
    )
    if quantised:
        narrowest = min(quantised, key=lambda name: int(re.findall(r"\d+", name)[0]))
        return re.sub(r"float(\d+).*", r"fp\1", narrowest.lower())

    elements: Counter[int] = Counter(value.type.tensor_type.elem_type for value in graph.output)
    for tensor in storage.tensors(graph):
        elements[tensor.data_type] += math.prod(tensor.dims)
    names = (TensorProto.DataType.Name(data_type) for data_type, _ in elements.most_common())
    return next((_FLOATS[name] for name in names if name in _FLOATS), "fp32")
