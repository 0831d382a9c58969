"""LAMB and AdamW as ONNX graphs that work in place.

Each output is bound to the memory of the input that it replaces. That is safe because the node
that writes it is elementwise, and comes after every other reader of that input.

Passes over memory are what an update costs. The moments are therefore kept without their factors
of 1 - beta, and the trainer folds those and the bias corrections into the scalars that it feeds.
"""

from collections.abc import Mapping

import numpy as np
import onnx

from runner.core.training import Recipe
from runner.workloads.models.graph import Graph
from runner.workloads.training.layout import BETA_1, BETA_2, gradient, moments, updated

Shapes = Mapping[str, list[int]]


def clear(shapes: Shapes) -> onnx.ModelProto:
    graph = Graph()
    zero = graph.input("zero", np.float32, [])  # A constant would be folded into a second copy.
    outputs = {gradient(name): shape for name, shape in shapes.items()}
    for name, shape in outputs.items():
        graph.op("Expand", zero, graph.constant(shape), name=name)
    return graph.model(outputs)


def norm(shapes: Shapes) -> onnx.ModelProto:
    """The length of all gradients as one vector, which is not finite if any has overflowed."""
    graph = Graph()
    squares = [
        graph.op("ReduceSumSquare", graph.input(gradient(name), np.float32, shape), keepdims=0)
        for name, shape in shapes.items()
    ]
    return graph.model({graph.op("Sqrt", graph.op("Sum", *squares), name="norm"): []})


def update(shapes: Shapes, recipe: Recipe) -> onnx.ModelProto:
    graph = Graph()
    op = graph.op
    factor, rate, correction, epsilon = (
        graph.input(name, np.float32, [])
        for name in ("gradient_factor", "learning_rate", "correction", "epsilon")
    )
    beta_1, beta_2 = (graph.constant(beta, np.float32) for beta in (BETA_1, BETA_2))
    # A direction is Adam's divided by `correction`, which these two make up for.
    decay = op("Div", graph.constant(recipe.weight_decay, np.float32), correction)
    plain_stride = op("Mul", rate, correction)
    outputs = {}
    for name, shape in shapes.items():
        weight, mean, square = (
            graph.input(each, np.float32, shape) for each in (name, *moments(name))
        )
        outputs |= {updated(each): shape for each in (weight, mean, square)}
        g = op("Mul", graph.input(gradient(name), np.float32, shape), factor)
        mean = op("Add", op("Mul", mean, beta_1), g, name=updated(mean))
        square = op("Add", op("Mul", g, g), op("Mul", square, beta_2), name=updated(square))
        direction = op("Div", mean, op("Add", op("Sqrt", square), epsilon))
        stride = plain_stride
        # As in BERT's own recipe, biases and normalisation get neither decay nor a trust ratio.
        if len(shape) > 1 and recipe.weight_decay:
            direction = op("Add", direction, op("Mul", weight, decay))
        if len(shape) > 1 and recipe.optimizer == "Lamb":
            stride = op("Mul", rate, _trust(graph, weight, direction, otherwise=correction))
        op("Sub", weight, op("Mul", direction, stride), name=updated(weight))
    return graph.model(outputs)


def _trust(graph: Graph, weight: str, direction: str, otherwise: str) -> str:
    """The ratio of the two lengths, unless one is zero."""
    op = graph.op
    squares = [op("ReduceSumSquare", x, keepdims=0) for x in (direction, weight)][::-1]
    defined = op("Greater", op("Min", *squares), graph.constant(0, np.float32))
    return op("Where", defined, op("Sqrt", op("Div", *squares)), otherwise)
