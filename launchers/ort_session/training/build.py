"""The preparation step that builds a recipe's graphs, once."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import onnxruntime as ort

from runner import models
from runner.core.launcher import REFUSED
from runner.worker.cache import Cache
from runner.worker.program import carry_out, leave_facts

from .messages import Build, Graphs


def main(args: list[str]) -> int:
    return carry_out(Build, build, args, error_status=REFUSED)


def build(order: Build) -> None:
    def fill(folder: Path) -> None:
        from . import graphs

        graphs.build(order.recipe, folder, order.gradients)

    # Graphs and trainer must agree on many names, so any change to our code starts afresh.
    code = _digest([*Path(models.__path__[0]).glob("*.py"), *Path(__file__).parent.glob("*.py")])
    builder = None if order.gradients == "own" else ort.__version__
    key = [order.recipe, order.gradients, builder, code]
    folder = Cache(Path(order.cache)).folder("training", key, fill)
    graphs = Graphs(str(folder), _digest(folder.glob("*.onnx")), order.gradients)
    leave_facts({"graphs": graphs, "max_predictions": order.recipe.max_predictions or None})


def _digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()
