"""What the `ort_session` launcher and its training workers tell each other."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Literal

from runner.core.inference import Report, SessionSettings
from runner.core.launcher import Budget
from runner.core.settings import Model

DEFAULT_BATCH_SIZE = 8
SHORTEST_SEQ_LEN = 5

GradientSource = Literal["own", "onnxruntime-training"]
WeightSource = Literal["pretrained", "seeded"]
WarmupMode = Literal["None", "Constant", "Linear", "Poly", "Cosine"]


@dataclass(frozen=True)
class Dimensions:
    layers: int
    hidden: int
    heads: int
    intermediate: int
    vocab: int
    positions: int

    @classmethod
    def of(cls, model: Model) -> "Dimensions":
        sizes = {field.name: getattr(model, field.name) for field in fields(cls)}
        sizes["intermediate"] = sizes["intermediate"] or 4 * sizes["hidden"]
        return cls(**sizes)


UNREAD = Dimensions(0, 0, 0, 0, 0, 0)
"""Stands for a model's dimensions until its config has been read."""


def default_seq_len(size: Dimensions) -> int:
    return min(128, size.positions or 128)


@dataclass(frozen=True)
class Recipe:
    """How a training step is made. Batches are for one replica and one pass."""

    size: Dimensions
    head: Literal["pretrain", "squad"]
    batch_size: int
    seq_len: int
    max_predictions: int
    precision: Literal["fp32", "fp16"] = "fp32"
    optimizer: Literal["Lamb", "AdamW"] = "Lamb"
    weight_decay: float = 0.01
    max_grad_norm: float = 1.0
    """0 turns clipping off."""
    dropout: float = 0.1
    loss_scale: float | None = None
    """Where scaling starts. None is 1 for fp32, and the trainer's choice for fp16."""
    auto_loss_scale: bool = False
    embedding_serialization: int = 1
    grad_accumulation: int = 1
    replicas: int = 1

    @property
    def predicted(self) -> int:
        """By BERT's rule, 15% of a sample's tokens. Its three special ones never are."""
        return min(self.max_predictions, self.seq_len - 3, max(1, round(self.seq_len * 0.15)))

    @property
    def samples_per_step(self) -> int:
        return self.batch_size * self.grad_accumulation * self.replicas


@dataclass(frozen=True)
class Step:
    """One update. `figures` has `loss`, and the head's own losses and accuracies."""

    figures: dict[str, float]
    loss_scale: float
    skipped: bool = False
    """Whether the gradients overflowed, so that the weights stayed as they were."""


@dataclass(frozen=True)
class Schedule:
    """The learning rate over a run of `steps` steps."""

    peak: float
    warmup_mode: WarmupMode = "None"
    warmup_ratio: float = 0.0
    steps: int | None = None


@dataclass(frozen=True)
class Gather:
    """The order to find a `Checkpoint`, and to tokenise a `Corpus` if there is one."""

    model: Model
    weights: WeightSource | None
    corpus: str | None
    default_seed: int
    cache: str


@dataclass(frozen=True)
class Checkpoint:
    """A BERT to start from. `weights` is a NumPy archive; without it they come from the seed."""

    size: Dimensions
    weights: str | None = None
    sha256: str | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class SpecialTokens:
    """The ids of [CLS], [SEP] and [MASK]."""

    start: int
    separator: int
    mask: int


@dataclass(frozen=True)
class Corpus:
    """A text as a file of int32 token ids. `sha256` is the text's."""

    path: str
    sha256: str
    tokens: int
    special: SpecialTokens


@dataclass(frozen=True)
class Build:
    """The order to build `Graphs`."""

    recipe: Recipe
    gradients: GradientSource
    cache: str


@dataclass(frozen=True)
class Graphs:
    folder: str
    sha256: str
    gradients: GradientSource


@dataclass(frozen=True)
class ExamineStep:
    """The order to gather `Evidence` from one step."""

    graphs: Graphs
    recipe: Recipe
    session: SessionSettings


@dataclass(frozen=True)
class Train:
    """The order to train. It has no graphs, weights or corpus until it is prepared."""

    recipe: Recipe
    schedule: Schedule
    session: SessionSettings
    seed: int
    samples: int | None
    """How many distinct ones to cycle through. None never repeats one."""
    untimed_steps: int | None
    """None is until their times settle."""
    budget: Budget
    """For when no runner gives orders."""
    graphs: Graphs | None
    weights: str | None
    corpus: Corpus | None
    profile: bool = False


@dataclass(frozen=True, kw_only=True)
class TrainingReport(Report):
    """`warmup_s` and then `times_s` cover every step, as `skipped` and each series do."""

    series: Mapping[str, tuple[float, ...]]
    skipped: tuple[bool, ...]
    flops_per_sample: float
    fresh: tuple[str, ...]
    """The weights that the checkpoint lacked."""
