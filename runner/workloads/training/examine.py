"""Finds out how a step really runs, in a process of its own: a profile costs time and memory."""

from pathlib import Path

from runner.core.training import ExamineStep
from runner.workloads.examine import evidence_of
from runner.workloads.profiles import take_nodes
from runner.workloads.program import carry_out, leave_facts
from runner.workloads.training.data import Samples
from runner.workloads.training.trainer import Trainer


def main(args: list[str]) -> int:
    return carry_out(ExamineStep, examine, args)


def examine(order: ExamineStep) -> None:
    folder = Path(order.graphs.folder)
    trainer = Trainer(folder, order.recipe, order.session, seed=0, profile_prefix="profile")
    trainer.step(Samples(order.recipe, seed=0).batches(step=0), learning_rate=0.0)
    nodes = [node.details for file in trainer.end_profiling() for node in take_nodes(file)]
    leave_facts({"evidence": evidence_of(nodes, order.session.provider)})
