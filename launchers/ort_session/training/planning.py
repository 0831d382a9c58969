"""The preparation that training needs on this engine, after the task's own."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from runner.core.job import Job
from runner.core.launcher import Command
from runner.core.typed import parse
from runner.tasks.commands import CHECKING_THREADS, worker
from runner.tasks.train.options import options_of, recipe_of

from ..messages import SessionSettings
from .messages import Build, CheckStep, Graphs


def graph_steps(job: Job, session: SessionSettings, cache: Path) -> Iterator[Command]:
    """Builds the graphs of a training step, and checks one step where there is doubt."""
    can_build = any(name.startswith("onnxruntime-training") for name in job.runtime.packages)
    source = options_of(job).gradients or ("onnxruntime-training" if can_build else "own")
    # Every replica runs the same graphs, so a sweep over their number shares these steps.
    recipe = replace(recipe_of(job), replicas=1)
    python = sys.executable if source == "own" else job.python
    yield worker(python, f"{__package__}.build", Build(recipe, source, str(cache)))
    if "graphs" in job.facts and (session.provider != "cpu" or recipe.precision == "fp16"):
        graphs = parse(Graphs, job.facts["graphs"])
        order = CheckStep(graphs, recipe, replace(session, threads=CHECKING_THREADS))
        yield worker(job.python, f"{__package__}.check_placement", order)
