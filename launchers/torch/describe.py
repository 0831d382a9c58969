"""The preparation step that says what a checkpoint takes. Only a miss imports PyTorch."""

import json
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from runner.core.files import stamp, write_json
from runner.core.launcher import REFUSED
from runner.core.settings import Input
from runner.core.typed import parse, plain
from runner.models import signature
from runner.models.messages import ModelFile
from runner.models.outline import Outline
from runner.worker.cache import Cache
from runner.worker.program import carry_out, leave_facts

from .messages import Describe


@dataclass(frozen=True)
class _Description:
    outline: Outline
    notes: tuple[str, ...]


def main(args: list[str]) -> int:
    return carry_out(Describe, describe, args, error_status=REFUSED)


def describe(order: Describe) -> None:
    saved, asked = order.saved, order.asked

    def fill(folder: Path) -> None:
        from . import checkpoint

        model, notes = checkpoint.load(Path(saved.weights).parent, asked.head)
        found = _Description(checkpoint.outline(model), notes)
        write_json(folder / "description.json", plain(found))

    key = [saved.sha256, asked.head, metadata.version("transformers")]
    folder = Cache(Path(asked.cache)).folder("descriptions", key, fill)
    found = parse(_Description, json.loads((folder / "description.json").read_bytes()))
    outline = found.outline
    # An image's shape is in the config, so there is nothing for the user to describe.
    evident = {each.name: Input() for each in outline.inputs if each.name == "pixel_values"}
    feeds = signature.plan_feeds(outline, evident | dict(asked.model.inputs), asked.hints)
    model = ModelFile(
        path=saved.weights,
        sha256=saved.sha256,
        stamp=stamp(saved.weights),
        precision=outline.precision,
        feeds=tuple(feeds),
        fixed=signature.fixed_axes(outline, feeds),
        max_seq_len=outline.max_seq_len,
        notes=(*saved.notes, *found.notes),
    )
    leave_facts({"source": model, **model.defaults})
