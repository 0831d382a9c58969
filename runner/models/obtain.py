"""The first preparation step: gets the model, and says what it takes."""

from pathlib import Path

from runner.core.errors import RunnerError
from runner.core.files import stamp
from runner.core.launcher import REFUSED
from runner.models import signature
from runner.models.files import content_hash, read_outline
from runner.models.messages import ModelFile, Obtain
from runner.models.sources import locate
from runner.worker.cache import Cache
from runner.worker.program import carry_out, leave_facts


def main(args: list[str]) -> int:
    return carry_out(Obtain, obtain, args, error_status=REFUSED)


def obtain(order: Obtain) -> None:
    try:
        model = inspect(order)
    except OSError as error:
        raise RunnerError(f"can't get the model: {error}") from error
    leave_facts({"source": model, **model.defaults})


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
