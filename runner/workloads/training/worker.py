"""The measured training worker. It needs only NumPy and ONNX Runtime, and mpi4py for replicas."""

import math
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from runner.core.channel import Channel
from runner.core.errors import RunnerError
from runner.core.measurement import Answer
from runner.core.training import Train, TrainingReport
from runner.workloads import live, profiles
from runner.workloads.infer import what_ran
from runner.workloads.outputs import answer
from runner.workloads.program import carry_out, leave_report
from runner.workloads.ranks import Ranks, join
from runner.workloads.training.data import Samples
from runner.workloads.training.schedule import learning_rate
from runner.workloads.training.trainer import Trainer

_MAX_WARMUP_S = 10.0
_PROGRESS_EVERY_S = 1.0


def main(args: list[str]) -> int:
    return carry_out(Train, train, args)


def train(order: Train) -> None:
    ranks = join(order.recipe.replicas)
    if ranks.rank == 0:
        _lead(order, ranks)
    else:
        ranks.follow(_Steps(order, ranks))
    ranks.finish()


def _lead(order: Train, ranks: Ranks) -> None:
    channel = live.connect()
    steps = _Steps(order, ranks, channel)

    def call() -> float:
        return ranks.lead(steps)

    if order.untimed_steps is None:
        cold_s = call()
        warmup_s, settled = live.warm_up(call, _MAX_WARMUP_S)
        warmup_s.insert(0, cold_s)
    else:
        warmup_s, settled = [call() for _ in range(order.untimed_steps)], True
    times_s = live.serve(channel, call) if channel else live.spend(order.budget, call)

    trainer, all_s = steps.trainer, warmup_s + times_s
    profiled = trainer.end_profiling() if order.profile else []
    nodes = [node for file in profiled for node in profiles.take_nodes(file)]
    report = TrainingReport(
        load_s=steps.load_s,
        cold_s=all_s[0] if all_s else 0.0,
        warmup_s=tuple(warmup_s),
        settled=settled,
        times_s=tuple(times_s),
        facts=what_ran(trainer.session) | ranks.facts(),
        answer=steps.first_answer,
        operators=profiles.operators(nodes, calls=len(all_s)),
        series={name: tuple(values) for name, values in steps.series.items()},
        skipped=tuple(steps.skipped),
        flops_per_sample=trainer.flops_per_sample,
        fresh=tuple(trainer.fresh),
    )
    leave_report(report)
    print(f"{len(all_s)} steps in {sum(all_s):.3f} s")


class _Steps:
    """Each call is one update, with nothing else on the clock."""

    def __init__(self, order: Train, ranks: Ranks, channel: Channel | None = None) -> None:
        self._order, self._ranks, self._channel = order, ranks, channel
        self._samples = Samples(order.recipe, order.seed, order.samples, order.corpus)
        self._next_progress = 0.0
        start = time.perf_counter()
        self.trainer = _trainer(order, ranks)
        self.load_s = time.perf_counter() - start
        self.series: dict[str, list[float]] = defaultdict(list)
        self.skipped: list[bool] = []
        self.first_answer: Answer | None = None

    def __call__(self) -> float:
        number = len(self.skipped) + 1
        batches = self._samples.batches(number - 1, self._ranks.rank)
        rate = learning_rate(self._order.schedule, number)

        self._ranks.barrier()
        start = time.perf_counter()
        step = self.trainer.step(batches, rate)
        self._ranks.barrier()
        elapsed_s = time.perf_counter() - start

        if not math.isfinite(loss := step.figures["loss"]):
            what = "NaN" if math.isnan(loss) else "infinite"
            raise RunnerError(
                f"the loss is {what} at step {number}. Try a lower workload.learning_rate."
            )
        figures = {**step.figures, "learning_rate": rate, "loss_scale": step.loss_scale}
        for name, value in figures.items():
            self.series[name].append(value)
        self.skipped.append(step.skipped)
        if self.first_answer is None:
            losses = [value for name, value in step.figures.items() if name.endswith("loss")]
            self.first_answer = answer(batches[0], [np.array(losses, np.float32)])
        if self._ranks.rank == 0 and time.monotonic() >= self._next_progress:
            self._show(number, loss)
        return elapsed_s

    def _show(self, number: int, loss: float) -> None:
        self._next_progress = time.monotonic() + _PROGRESS_EVERY_S
        steps = self._order.schedule.steps or 0
        text = f"step {number}{f' of {steps}' if number <= steps else ''}, loss {loss:.4g}"
        print(text, flush=True)
        if self._channel:
            self._channel.send(progress=text)


def _trainer(order: Train, ranks: Ranks) -> Trainer:
    if order.graphs is None:
        raise RunnerError("this command was planned, but its graphs were never built")
    session = order.session
    if ranks.count > 1 and session.provider != "cpu":
        own_device = {**session.provider_options, "device_id": str(ranks.local_rank)}
        session = replace(session, provider_options=own_device)
    return Trainer(
        Path(order.graphs.folder),
        order.recipe,
        session,
        order.seed,
        weights=np.load(order.weights) if order.weights else None,
        all_reduce=ranks.all_reduce if ranks.count > 1 else None,
        rank=ranks.rank,
        profile_prefix="profile" if order.profile and ranks.rank == 0 else None,
    )
