"""BERT as an ONNX graph with seeded weights, in the operators that PyTorch's exporter emits.

Parameters have their Hugging Face names. A dense layer's weight is stored as (in, out), the
transpose of PyTorch's, as it is in an exported model.
"""

import math
from dataclasses import dataclass, fields

import numpy as np
import onnx

from runner.core.settings import Model
from runner.workloads.models.graph import Graph

_SEGMENTS = 2
_INITIAL_STD = 0.02
_EPSILON = 1e-12
_MASKED = -10_000.0  # Finite in fp16 too.


@dataclass(frozen=True)
class Dimensions:
    layers: int
    hidden: int
    heads: int
    intermediate: int
    vocab: int
    positions: int

    @classmethod
    def of(cls, model: Model) -> "Dimensions":
        sizes = {field.name: getattr(model, field.name) for field in fields(cls)}
        sizes["intermediate"] = sizes["intermediate"] or 4 * sizes["hidden"]
        return cls(**sizes)


def build(size: Dimensions, seed: int = 0) -> onnx.ModelProto:
    """The encoder alone, for any batch size and sequence length."""
    graph = Graph()
    tokens = ("batch_size", "sequence_length")
    ids, mask, segments = (
        graph.input(name, np.int64, tokens)
        for name in ("input_ids", "attention_mask", "token_type_ids")
    )
    hidden = Bert(graph, size, seed).encode(ids, segments, mask)
    output = graph.op("Identity", hidden, name="last_hidden_state")
    return graph.model({output: (*tokens, size.hidden)})


class Bert:
    """Adds BERT's layers to a graph. A head is made of `dense`, `gelu` and `normalise`."""

    def __init__(self, graph: Graph, size: Dimensions, seed: int) -> None:
        self._graph, self._size = graph, size
        self._rng = np.random.default_rng(seed)

    def encode(self, ids: str, segments: str, mask: str) -> str:
        """From three (batch, sequence) tensors to the last hidden state."""
        x = self._embed(ids, segments)
        penalty = self._penalty(mask)
        for number in range(self._size.layers):
            x = self._layer(x, penalty, f"encoder.layer.{number}")
        return x

    def dense(self, x: str, name: str, inputs: int, outputs: int) -> str:
        product = self._graph.op("MatMul", x, self._weight(f"{name}.weight", inputs, outputs))
        return self._graph.op("Add", product, self._weight(f"{name}.bias", outputs))

    def gelu(self, x: str) -> str:
        op = self._graph.op
        gate = op("Add", op("Erf", op("Div", x, self._number(math.sqrt(2)))), self._number(1))
        return op("Mul", op("Mul", x, gate), self._number(0.5))

    def normalise(self, x: str, name: str) -> str:
        graph, width = self._graph, self._size.hidden
        scale = graph.parameter(f"{name}.LayerNorm.weight", np.ones(width, np.float32))
        bias = graph.parameter(f"{name}.LayerNorm.bias", np.zeros(width, np.float32))
        return graph.op("LayerNormalization", x, scale, bias, axis=-1, epsilon=_EPSILON)

    def _embed(self, ids: str, segments: str) -> str:
        op, constant, size = self._graph.op, self._graph.constant, self._size

        def look_up(kind: str, rows: int, indices: str) -> str:
            table = self._weight(f"embeddings.{kind}_embeddings.weight", rows, size.hidden)
            return op("Gather", table, indices)

        length = op("Gather", op("Shape", ids), constant([1]))
        every_position = constant([range(size.positions)])
        positions = op("Slice", every_position, constant([0]), length, constant([1]))
        x = op("Add", look_up("word", size.vocab, ids), look_up("token_type", _SEGMENTS, segments))
        x = op("Add", x, look_up("position", size.positions, positions))
        return self.normalise(x, "embeddings")

    def _penalty(self, mask: str) -> str:
        """What to add to the attention scores, so that no token attends to padding."""
        op, constant = self._graph.op, self._graph.constant
        per_key = op("Unsqueeze", op("Unsqueeze", mask, constant([1])), constant([2]))
        padding = op("Sub", self._number(1), op("Cast", per_key, to=onnx.TensorProto.FLOAT))
        return op("Mul", padding, self._number(_MASKED))

    def _layer(self, x: str, penalty: str, name: str) -> str:
        op, width, inner = self._graph.op, self._size.hidden, self._size.intermediate
        y = self._attend(x, penalty, f"{name}.attention.self")
        y = self.dense(y, f"{name}.attention.output.dense", width, width)
        x = self.normalise(op("Add", y, x), f"{name}.attention.output")
        y = self.gelu(self.dense(x, f"{name}.intermediate.dense", width, inner))
        y = self.dense(y, f"{name}.output.dense", inner, width)
        return self.normalise(op("Add", y, x), f"{name}.output")

    def _attend(self, x: str, penalty: str, name: str) -> str:
        op, constant = self._graph.op, self._graph.constant
        width, heads = self._size.hidden, self._size.heads

        def per_head(part: str, order: list[int]) -> str:
            y = self.dense(x, f"{name}.{part}", width, width)
            split = op("Reshape", y, constant([0, 0, heads, width // heads]))
            return op("Transpose", split, perm=order)

        scores = op("MatMul", per_head("query", [0, 2, 1, 3]), per_head("key", [0, 2, 3, 1]))
        scores = op("Add", op("Div", scores, self._number(math.sqrt(width // heads))), penalty)
        mixed = op("MatMul", op("Softmax", scores, axis=-1), per_head("value", [0, 2, 1, 3]))
        return op("Reshape", op("Transpose", mixed, perm=[0, 2, 1, 3]), constant([0, 0, width]))

    def _weight(self, name: str, *shape: int) -> str:
        values = self._rng.standard_normal(shape, np.float32)
        values *= _INITIAL_STD
        return self._graph.parameter(name, values)

    def _number(self, value: float) -> str:
        return self._graph.constant(value, np.float32)
