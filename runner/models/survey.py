"""Reads a model's outline from its graph."""

import math
from collections import Counter
from pathlib import Path

import onnx
from onnx import TensorProto

from runner.models import storage
from runner.models.embedding_limits import EmbeddingLimits
from runner.models.outline import GraphInput, Outline

_NUMPY_NAMES = {"FLOAT": "float32", "FLOAT16": "float16", "DOUBLE": "float64", "STRING": "str"} | {
    name.upper(): name
    for name in ("bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
}
_FLOATS = {"FLOAT": "fp32", "FLOAT16": "fp16", "BFLOAT16": "bf16", "DOUBLE": "fp64"}
_INTEGER_OPERATORS = ("Integer", "QLinear", "DynamicQuantize", "QAttention", "QGemm", "QOrdered")


def survey(path: Path) -> Outline:
    model = storage.load_graph(path)
    limits = EmbeddingLimits(model.graph)
    # Old exporters list the weights among the inputs.
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [_input(value, limits) for value in model.graph.input if value.name not in weights]
    data_files: dict[str, int] = {}
    for _, where in storage.external_data(model):
        end = (where.offset or 0) + (where.length or 0)
        data_files[where.location] = max(end, data_files.get(where.location, 0))
    return Outline(tuple(inputs), _precision(model.graph), limits.max_seq_len, data_files)


def _input(value: onnx.ValueInfoProto, limits: EmbeddingLimits) -> GraphInput:
    tensor = value.type.tensor_type
    shape = tuple(dim.dim_value if dim.dim_value > 0 else dim.dim_param for dim in tensor.shape.dim)
    return GraphInput(
        value.name,
        _NUMPY_NAMES.get(TensorProto.DataType.Name(tensor.elem_type)),
        shape if tensor.HasField("shape") else None,
        limits.table_rows.get(value.name),
        limits.roles.get(value.name),
    )


def _precision(graph: onnx.GraphProto) -> str:
    """The type of its quantised weights if it has any, or else of most of its weights."""
    nodes = [node for part in storage.graphs(graph) for node in part.node]
    types = {tensor.name: tensor.data_type for tensor in storage.tensors(graph)}
    for node in nodes:
        if node.op_type == "MatMulNBits":
            return f"int{next((a.i for a in node.attribute if a.name == 'bits'), 4)}"
    if any(mark in node.op_type for node in nodes for mark in _INTEGER_OPERATORS):
        return "int8"
    # In the QDQ format, ordinary operators read weights through DequantizeLinear.
    quantised = Counter(
        TensorProto.DataType.Name(types.get(node.input[0], TensorProto.INT8)).removeprefix("U")
        for node in nodes
        if node.op_type == "DequantizeLinear"
        if types.get(node.input[0]) != TensorProto.INT32  # Biases.
    )
    if quantised:
        return next((name.lower() for name in quantised if name != "INT8"), "int8")

    elements: Counter[int] = Counter(value.type.tensor_type.elem_type for value in graph.output)
    for tensor in storage.tensors(graph):
        elements[tensor.data_type] += math.prod(tensor.dims)
    names = (TensorProto.DataType.Name(data_type) for data_type, _ in elements.most_common())
    return next((_FLOATS[name] for name in names if name in _FLOATS), "fp32")
