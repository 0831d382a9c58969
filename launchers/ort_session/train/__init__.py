"""The task `train`: times BERT's training steps, and records what it learns."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runner.core.errors import SettingError
from runner.core.job import Job
from runner.core.launcher import Command, Need
from runner.core.measurement import Measurement
from runner.core.training import UNREAD, Build, Dimensions, ExamineStep, Gather, Recipe, Train
from runner.core.typed import parse

from ...paths import absolute
from ...workers import DEFAULT_SEED, EXAMINING_THREADS, model_of, seed_of, worker
from ..keys import Keys
from .measurement import metric_names, read_measurement
from .options import TrainOptions
from .prepared import Prepared

OPTIONS: type = TrainOptions


def metrics(job: Job) -> Sequence[str]:
    return metric_names(_options(job).head)


def needs(keys: Keys, job: Job) -> list[Need]:
    options = _options(job)
    found = keys.session_needs(job, devices=keys.ranks_per_host(job.replicas))
    found += keys.worker_needs(job, job.replicas)
    if corpus := absolute(job, options.corpus):
        found.append(Need("file", corpus, "workload.corpus"))
    return found


def prepare(keys: Keys, job: Job, cache: Path) -> list[Command]:
    """Gather the model and text, build the graphs, and examine a step where there is doubt."""
    options, prepared = _options(job), Prepared.of(job)
    corpus = absolute(job, options.corpus)
    gather = Gather(model_of(job), options.weights, corpus, DEFAULT_SEED, str(cache))
    steps = [worker(sys.executable, "training.gather", gather)]
    if prepared.checkpoint is None:
        return steps

    # Every replica runs the same graphs, so a sweep over their number shares these steps.
    recipe, source = replace(_recipe(job), replicas=1), options.gradient_source(job)
    if prepared.corpus and prepared.corpus.tokens < recipe.seq_len:
        problem = f"has {prepared.corpus.tokens} tokens, fewer than seq_len={recipe.seq_len}"
        raise SettingError("workload.corpus", problem, "Give more text, or lower seq_len.")
    python = sys.executable if source == "own" else job.python
    steps.append(worker(python, "training.build", Build(recipe, source, str(cache))))

    if prepared.graphs and (job.hardware.provider != "cpu" or recipe.precision == "fp16"):
        session = replace(keys.session(job), threads=EXAMINING_THREADS)
        examine = ExamineStep(prepared.graphs, recipe, session)
        steps.append(worker(job.python, "training.examine", examine))
    return steps


def command(keys: Keys, job: Job, folder: Path) -> Command:
    keys.refuse(("io_binding", "output_tuning_results", "verbose"), job)
    if job.replicas > 1 and "device_id" in job.hardware.provider_options:
        problem = "would put every replica on one device"
        cure = "Choose devices with hardware.device_ids."
        raise SettingError("hardware.provider_options.device_id", problem, cure)
    options, prepared = _options(job), Prepared.of(job)
    untimed_steps, budget = options.timing(job)
    train = Train(
        recipe=_recipe(job),
        schedule=options.schedule(job),
        session=keys.session(job),
        seed=seed_of(job),
        samples=options.samples,
        untimed_steps=untimed_steps,
        budget=budget,
        graphs=prepared.graphs,
        weights=prepared.checkpoint.weights if prepared.checkpoint else None,
        corpus=prepared.corpus,
        profile=keys.profile,
    )
    rank = worker(job.python, "training.worker", train, folder, budget)
    return keys.worker_ranks(rank, job, job.replicas)


def read(job: Job, folder: Path) -> Measurement:
    return read_measurement(job, _recipe(job), folder)


def _options(job: Job) -> TrainOptions:
    return parse(TrainOptions, job.options, "workload")


def _recipe(job: Job) -> Recipe:
    model, checkpoint = model_of(job), Prepared.of(job).checkpoint
    if model.inputs:
        raise SettingError("model.inputs", "has no effect on training", "Leave it out.")
    unprepared = UNREAD if model.path or model.hub else Dimensions.of(model)
    return _options(job).recipe(job, checkpoint.size if checkpoint else unprepared)
