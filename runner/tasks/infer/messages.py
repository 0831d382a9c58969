"""What the two halves of `infer` tell each other, as JSON files."""

from dataclasses import dataclass

from runner.models.messages import Batches, ModelFile
from runner.worker.messages import EngineOrder, Placement


@dataclass(frozen=True)
class Loadable:
    """A model, with the engine that is to run it."""

    engine: EngineOrder
    model: ModelFile | None
    """Unknown until the job is prepared."""


@dataclass(frozen=True)
class CheckModel:
    """The order to find a model's `placement`, and its `output_error` against a reference."""

    subject: Loadable
    reference: Loadable | None
    batches: Batches


@dataclass(frozen=True)
class Infer:
    """The order to time a model."""

    subject: Loadable
    precision: str | None
    batches: Batches
    max_warmup_s: float
    profile: bool = False
    answer_all: bool = False


@dataclass(frozen=True)
class Prepared:
    """The facts that preparation leaves."""

    source: ModelFile | None = None
    converted: ModelFile | None = None
    placement: Placement | None = None
    output_error: float | None = None

    @property
    def model(self) -> ModelFile | None:
        """The one that is measured."""
        return self.converted or self.source
