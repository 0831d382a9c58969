"""Measures how fast this host loads images, in a worker of our own. See docs/dataloader.md."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.core.images import ListImages, LoadReport
from runner.core.job import Job
from runner.core.launcher import Command, Need
from runner.core.measurement import Measurement
from runner.core.settings import PATHS

from ..mpi import Mpi
from ..workers import read_report, worker
from .measurement import measurement, metric_names
from .options import LoaderOptions, options_of


@dataclass(frozen=True)
class ImageLoader(Mpi):
    def options(self, workload: Mapping[str, Any]) -> type:
        return LoaderOptions

    def metrics(self, job: Job) -> Sequence[str]:
        return metric_names(options_of(job))

    def needs(self, job: Job) -> list[Need]:
        options = options_of(job)
        found = [Need("devices", "the host", count=0), *self.worker_needs(job, job.instances)]
        found += [Need("module", name, "which the pipeline needs") for name in ("numpy", "PIL")]
        if options.loader == "torch":
            found.append(Need("module", "torch", "for loader=torch; try runtime=torch"))
        if folder := options.folder(job):
            found.append(Need("folder", folder, f"paths.imagenet, {PATHS['imagenet']}"))
        return found

    def prepare(self, job: Job, cache: Path) -> list[Command]:
        if (options := options_of(job)).data == "generated":
            return []
        order = ListImages(options.folder(job), options.sample_count(job), str(cache))
        return [worker(sys.executable, "images.listing", order)]

    def command(self, job: Job, folder: Path) -> Command:
        instance = worker(job.python, "images.worker", options_of(job).order(job), folder)
        return self.worker_ranks(instance, job, job.instances)

    def read(self, job: Job, folder: Path) -> Measurement:
        return measurement(job, options_of(job), read_report(LoadReport, folder))
