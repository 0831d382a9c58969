"""The first preparation step: gets the model, and says what it takes."""

from pathlib import Path

from runner.core.errors import RunnerError
from runner.core.files import stamp
from runner.core.inference import ModelFile, Obtain
from runner.core.launcher import REFUSED
from runner.workloads.cache import Cache
from runner.workloads.models import signature
from runner.workloads.models.outline import content_hash, read_outline
from runner.workloads.models.sources import locate
from runner.workloads.program import carry_out, leave_facts

_USUAL_SEQ_LEN = 128


def main(args: list[str]) -> int:
    return carry_out(Obtain, obtain, args, error_status=REFUSED)


def obtain(order: Obtain) -> None:
    try:
        model = inspect(order)
    except OSError as error:
        raise RunnerError(f"can't get the model: {error}") from error
    leave_facts({"source": model, **_defaults(model)})


def inspect(order: Obtain) -> ModelFile:
    cache = Cache(Path(order.cache))
    path, notes = locate(order.model, cache, order.head)
    outline = read_outline(path, cache)
    feeds = signature.plan_feeds(outline, order.model.inputs, order.hints)
    return ModelFile(
        path=str(path),
        sha256=content_hash(path, outline, cache),
        stamp=stamp(path),
        precision=outline.precision,
        feeds=tuple(feeds),
        fixed=signature.fixed_axes(outline, feeds),
        max_seq_len=signature.max_seq_len(outline, feeds),
        notes=notes,
    )


def _defaults(model: ModelFile) -> dict[str, object]:
    """The root keys that a job may leave to its model."""
    defaults: dict[str, object] = {"batch_size": 1}
    if model.has_sequence:
        defaults["seq_len"] = min(_USUAL_SEQ_LEN, model.max_seq_len or _USUAL_SEQ_LEN)
    if model.precision in ("fp32", "fp16", "bf16", "int8"):
        defaults["precision"] = model.precision
    return defaults | {key: axis.size for key, axis in model.fixed.items()}
