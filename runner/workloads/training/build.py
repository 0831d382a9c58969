"""The preparation step that builds a recipe's graphs, once."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import onnxruntime as ort

from runner.core.launcher import REFUSED
from runner.core.training import Build, Graphs
from runner.workloads import models, training
from runner.workloads.cache import Cache
from runner.workloads.program import carry_out, leave_facts


def main(args: list[str]) -> int:
    return carry_out(Build, build, args, error_status=REFUSED)


def build(order: Build) -> None:
    def fill(folder: Path) -> None:
        from runner.workloads.training import graphs

        graphs.build(order.recipe, folder, order.gradients)

    # Graphs and trainer must agree on many names, so any change to our code starts afresh.
    code = _digest(f for part in (models, training) for f in Path(part.__path__[0]).glob("*.py"))
    builder = None if order.gradients == "own" else ort.__version__
    key = [order.recipe, order.gradients, builder, code]
    folder = Cache(Path(order.cache)).folder("training", key, fill)
    graphs = Graphs(str(folder), _digest(folder.glob("*.onnx")), order.gradients)
    leave_facts({"graphs": graphs, "max_predictions": order.recipe.max_predictions or None})


def _digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()
