"""Finds out how a step really runs, in a process of its own: a profile costs time and memory."""

from pathlib import Path

from runner.tasks.train.data import Samples
from runner.worker.program import carry_out, leave_facts

from ..profiles import placement
from .messages import CheckStep
from .trainer import Trainer


def main(args: list[str]) -> int:
    return carry_out(CheckStep, check, args)


def check(order: CheckStep) -> None:
    folder = Path(order.graphs.folder)
    trainer = Trainer(folder, order.recipe, order.session, seed=0, profile_prefix="profile")
    trainer.step(Samples(order.recipe, seed=0).batches(step=0), learning_rate=0.0)
    leave_facts({"placement": placement(trainer.take_profile(), order.session.provider)})
