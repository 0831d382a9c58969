"""Writes an ONNX graph the way one would write its formula."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import helper, numpy_helper

# Pinned, because onnx's defaults run ahead of what ONNX Runtime loads.
OPSET = 17
IR_VERSION = 8


class Graph:
    """Nodes and weights under construction. A tensor is its name."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.parameters: dict[str, NDArray[Any]] = {}
        self._constants: dict[str, NDArray[Any]] = {}
        self._inputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> str:
        self._inputs.append(_declare(name, dtype, shape))
        return name

    def parameter(self, name: str, values: NDArray[Any]) -> str:
        """A tensor that training would change."""
        self.parameters[name] = values
        return name

    def constant(self, values: ArrayLike, dtype: DTypeLike = np.int64) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants[name] = np.asarray(values, dtype)
        return name

    def op(self, op_type: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        """Adds a node, and returns its output."""
        name = name or f"{op_type}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def model(
        self, outputs: Mapping[str, Sequence[int | str]], dtype: DTypeLike = np.float32
    ) -> onnx.ModelProto:
        """The finished model, given each output's shape."""
        declared = [_declare(name, dtype, shape) for name, shape in outputs.items()]
        model = helper.make_model(
            helper.make_graph(self.nodes, "model", self._inputs, declared),
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
        )
        # One at a time and in place, since protobuf can't copy a message over 2 GB.
        for name, values in (self._constants | self.parameters).items():
            model.graph.initializer.add().CopyFrom(numpy_helper.from_array(values, name))
        return model


def _declare(name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape)
