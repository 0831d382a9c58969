"""What the `ort_session` launcher and its workers tell each other, as JSON files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from runner.core.launcher import Budget
from runner.core.measurement import Answer, Operator
from runner.core.settings import Model, Provider

DEFAULT_BUDGET = Budget(calls=5, seconds=2.0)

Axis = Literal["batch_size", "seq_len"]
Shape = tuple[int | Axis, ...]
MaskType = Literal[1, 2, 3]
# `lengths`, `mask` and `packed_lengths` are mask types 1, 2 and 3.
Content = Literal["random", "segments", "positions", "lengths", "mask", "packed_lengths"]
MASKS: Mapping[MaskType, Content] = {1: "lengths", 2: "mask", 3: "packed_lengths"}


@dataclass(frozen=True)
class Feed:
    """How to generate one input of a model."""

    name: str
    dtype: str
    shape: Shape
    content: Content = "random"
    range: tuple[float, float] = (0, 1)


@dataclass(frozen=True)
class FixedAxis:
    """An axis of an input that admits one size only."""

    input: str
    axis: int
    size: int


@dataclass(frozen=True)
class ModelFile:
    """A model on this machine's disk, and what it can take."""

    path: str
    sha256: str
    precision: str
    feeds: tuple[Feed, ...]
    fixed: Mapping[str, FixedAxis] = field(default_factory=dict)
    """By the root key that the axis stands for: batch_size or seq_len."""
    max_seq_len: int | None = None
    stamp: tuple[int, ...] = ()
    """Its size and modification time when it was hashed."""
    notes: tuple[str, ...] = ()

    @property
    def has_sequence(self) -> bool:
        return any("seq_len" in feed.shape for feed in self.feeds)

    @property
    def has_mask(self) -> bool:
        return any(feed.content in MASKS.values() for feed in self.feeds)


@dataclass(frozen=True)
class InputHints:
    """What the user knows about a model's inputs, for where the graph doesn't tell."""

    input_ids_name: str | None = None
    segment_ids_name: str | None = None
    input_mask_name: str | None = None
    mask_type: MaskType | None = None


@dataclass(frozen=True)
class Batches:
    """The inputs to generate: `samples` distinct batches."""

    batch_size: int | None
    seq_len: int | None
    samples: int
    seed: int
    average_seq_len: int | None = None
    random_seq_len: bool = False


@dataclass(frozen=True)
class SessionSettings:
    """How to open an ONNX Runtime session."""

    provider: Provider
    provider_options: Mapping[str, str] = field(default_factory=dict)
    threads: int = 0
    opt_level: int = 99
    log_severity: int = 2
    input_tuning_results: str | None = None


@dataclass(frozen=True)
class Obtain:
    """The order to find, fetch or build a model, and to inspect it."""

    model: Model
    hints: InputHints
    cache: str
    head: Literal["squad"] | None = None


@dataclass(frozen=True)
class Convert:
    """The order to convert an fp32 model."""

    model: ModelFile
    precision: Literal["fp16", "int8"]
    cache: str


@dataclass(frozen=True)
class Examine:
    """The order to gather `Evidence`. `original` is the model that this one was converted from."""

    model: ModelFile
    original: ModelFile | None
    session: SessionSettings
    batches: Batches


@dataclass(frozen=True)
class Evidence:
    """How a model really runs."""

    nodes: Mapping[str, int]
    """How many nodes each provider executed."""
    fp32_products: int
    """How many matrix products and convolutions were computed in fp32."""
    products: int
    output_error: float | None = None


@dataclass(frozen=True)
class Infer:
    """The order to time a model. Its model and precision are unknown until it is prepared."""

    model: ModelFile | None
    precision: str | None
    session: SessionSettings
    batches: Batches
    max_warmup_s: float
    io_binding: bool = False
    output_tuning_results: str | None = None
    verbose: bool = False
    profile: bool = False


@dataclass(frozen=True)
class Report:
    """What the inference worker saw. `times_s` are the raw samples: every timed call, in order."""

    load_s: float
    cold_s: float
    warmup_s: tuple[float, ...]
    settled: bool
    times_s: tuple[float, ...]
    facts: Mapping[str, Any]
    answer: Answer | None = None
    operators: Mapping[str, Operator] = field(default_factory=dict)
