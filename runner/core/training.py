"""What the `ort_session` launcher and its training workers tell each other."""

from dataclasses import dataclass, fields
from typing import Literal

from runner.core.settings import Model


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


@dataclass(frozen=True)
class Recipe:
    """All that shapes a training step's graphs. Batches are for one replica and one pass."""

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


@dataclass(frozen=True)
class Step:
    """One update. `figures` has `loss`, and the head's own losses and accuracies."""

    figures: dict[str, float]
    loss_scale: float
    skipped: bool = False
    """Whether the gradients overflowed, so that the weights stayed as they were."""
