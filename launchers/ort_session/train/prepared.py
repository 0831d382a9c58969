"""What preparation has found out about a training job."""

from dataclasses import dataclass

from runner.core.inference import Evidence
from runner.core.job import Job
from runner.core.training import Checkpoint, Corpus, Graphs
from runner.core.typed import parse


@dataclass(frozen=True)
class Prepared:
    """The typed view of `job.facts`."""

    checkpoint: Checkpoint | None = None
    corpus: Corpus | None = None
    graphs: Graphs | None = None
    evidence: Evidence | None = None

    @classmethod
    def of(cls, job: Job) -> "Prepared":
        return parse(cls, {key: job.facts[key] for key in cls.__annotations__ if key in job.facts})
