"""Decides what to feed each input of a model, from the graph and from what the user says."""

import re
from collections.abc import Mapping
from dataclasses import replace

from runner.core.errors import RunnerError, SettingError, suggest
from runner.core.settings import Input
from runner.models.messages import (
    MASKS,
    Axis,
    Content,
    Feed,
    FixedAxis,
    InputHints,
    MaskType,
    Shape,
)
from runner.models.outline import GraphInput, Outline

# In the order that they are tried: `token_type_ids` are no token ids.
_NAMES = {
    "mask": r"mask",
    "segments": r"segment|type_?ids?",
    "positions": r"position|pos_?ids",
    "ids": r"(input|token|word)_?ids|^ids$|^tokens$",
}
_HINTS = {"input_ids_name": "ids", "segment_ids_name": "segments", "input_mask_name": "mask"}
_CONTENTS: Mapping[str, Content] = {"segments": "segments", "positions": "positions"}
_ALIASES = {"float": "float32", "fp32": "float32", "fp16": "float16", "string": "str"}
# Where no table shows the vocabulary: fewer ids than any tokeniser has.
_SAFE_VOCABULARY = 4


def plan_feeds(outline: Outline, described: Mapping[str, Input], hints: InputHints) -> list[Feed]:
    names = [value.name for value in outline.inputs]
    for name in described.keys() - names:
        raise SettingError(f"model.inputs.{name}", "is no input of the model", suggest(name, names))
    roles = _roles(outline, hints)
    if hints.mask_type and "mask" not in roles.values():
        cure = "Name its mask with workload.input_mask_name."
        raise SettingError("workload.mask_type", "is set, but the model takes no mask", cure)
    return [
        _feed(value, roles.get(value.name), described.get(value.name), hints.mask_type)
        for value in outline.inputs
    ]


def fixed_axes(outline: Outline, feeds: list[Feed]) -> dict[str, FixedAxis]:
    """The first axis that fixes the batch size, and the first that fixes the sequence length."""
    fixed: dict[str, FixedAxis] = {}
    for value, feed in zip(outline.inputs, feeds, strict=True):
        if feed.content == "packed_lengths":
            continue
        for axis, (ours, declared) in enumerate(zip(feed.shape, value.shape or (), strict=False)):
            if isinstance(ours, str) and isinstance(declared, int):
                fixed.setdefault(ours, FixedAxis(feed.name, axis, declared))
    if not any("batch_size" in feed.shape for feed in feeds):
        # No input follows batch_size, so the batch is whatever the first one holds.
        name, shape = (feeds[0].name, feeds[0].shape) if feeds else ("", ())
        rows = shape[0] if len(shape) > 1 and isinstance(shape[0], int) else 1
        fixed["batch_size"] = FixedAxis(name, 0, rows)
    return fixed


def max_seq_len(outline: Outline, feeds: list[Feed]) -> int | None:
    pairs = zip(outline.inputs, feeds, strict=True)
    limits = [value.table_rows for value, feed in pairs if feed.content == "positions"]
    return min(filter(None, [outline.max_seq_len, *limits]), default=None)


def _roles(outline: Outline, hints: InputHints) -> dict[str, str]:
    """The BERT inputs among a model's: by the user's word, by fused operator, or by name."""
    names = [value.name for value in outline.inputs]
    roles = {}
    for value in outline.inputs:
        by_name = (role for role, word in _NAMES.items() if re.search(word, value.name.lower()))
        if role := value.role or next(by_name, None):
            roles[value.name] = role
    for key, role in _HINTS.items():
        if name := getattr(hints, key):
            if name not in names:
                problem = f"is {name}, which is no input of the model"
                raise SettingError(f"workload.{key}", problem, suggest(name, names))
            roles[name] = role
    if "ids" in roles.values():
        return roles
    lookups = [value for value in outline.inputs if value.table_rows and value.name not in roles]
    if len(lookups) == 1 and len(lookups[0].shape or ()) == 2:
        return roles | {lookups[0].name: "ids"}
    # Without tokens this is no BERT, and a name such as `pixel_mask` means something else.
    return {name: role for name, role in roles.items() if name == hints.input_mask_name}


def _feed(
    value: GraphInput, role: str | None, described: Input | None, mask_type: MaskType | None
) -> Feed:
    key = f"model.inputs.{value.name}"
    if value.dtype is None:
        raise RunnerError(f"input {value.name} is not a tensor of a type that can be generated")
    if role is None and described is None:
        cure = f"Describe it with {key}, as in {{shape: {_example(value)}, range: [0, 1]}}."
        raise RunnerError(f"the model's input {value.name} is not recognised. {cure}")
    described = described or Input()
    if described.dtype and _ALIASES.get(word := described.dtype.lower(), word) != value.dtype:
        problem = f"is {described.dtype}, but the model takes {value.dtype}"
        raise SettingError(f"{key}.dtype", problem)
    if described.shape is not None:
        _require_fit(described.shape, value, f"{key}.shape")

    rows = value.table_rows or (_SAFE_VOCABULARY if role == "ids" else 2)
    feed = Feed(value.name, value.dtype, _shape(value, role, described), range=(0, rows - 1))
    if described.range:
        _require_range(described.range, value, f"{key}.range")
        return replace(feed, range=described.range)
    if role == "mask":
        return replace(feed, content=_mask(value, len(feed.shape), mask_type))
    return replace(feed, content=_CONTENTS.get(role or "", "random"))


def _shape(value: GraphInput, role: str | None, described: Input) -> Shape:
    if described.shape is not None:
        return described.shape
    if role:
        return _bert_shape(value, role)
    shape = [_axis(axis, size) for axis, size in enumerate(value.shape or ())]
    if value.shape is None or None in shape:
        problem = "is needed, because the graph leaves it open"
        raise SettingError(f"model.inputs.{value.name}.shape", problem, f"Try {_example(value)}.")
    return tuple(size for size in shape if size is not None)


def _bert_shape(value: GraphInput, role: str) -> Shape:
    if value.shape is None:
        return ("batch_size", "seq_len")
    if len(value.shape) < 2:
        return ("batch_size",) if role == "mask" else ("seq_len",)
    if [_named_axis(size) for size in value.shape] == ["seq_len", "batch_size"]:
        return ("seq_len", "batch_size")
    # Positions are often one row for the whole batch, and a mask may broadcast over heads.
    shared = role == "positions" and value.shape[0] == 1
    middle: Shape = tuple(1 if size == 1 else "seq_len" for size in value.shape[1:-1])
    return (1 if shared else "batch_size", *middle, "seq_len")


def _axis(axis: int, size: object) -> int | Axis | None:
    """What an axis of the graph stands for, where that is evident."""
    if isinstance(size, int):
        return size
    return _named_axis(size) or ("batch_size" if axis == 0 else None)


def _named_axis(size: object) -> Axis | None:
    name = str(size).lower()
    return "seq_len" if "seq" in name else "batch_size" if "batch" in name else None


def _example(value: GraphInput) -> str:
    shape = ("", "") if value.shape is None else value.shape
    return f"[{', '.join(str(_axis(*axis) or 224) for axis in enumerate(shape))}]"


def _mask(value: GraphInput, rank: int, mask_type: MaskType | None) -> Content:
    if mask_type is None:
        if rank != 1:
            return "mask"
        # Type 3 has 3 x batch + 2 elements, which exporters write as the axis's name.
        return "packed_lengths" if re.search(r"3.*\+ *2", str(value.shape)) else "lengths"
    if value.shape is not None and (mask_type == 2) == (rank == 1):
        problem = f"is {mask_type}, but input {value.name} is {rank}-dimensional"
        raise SettingError("workload.mask_type", problem, "Leave it unset to follow the graph.")
    return MASKS[mask_type]


def _require_fit(shape: Shape, value: GraphInput, key: str) -> None:
    declared = shape if value.shape is None else value.shape
    if len(shape) != len(declared):
        raise SettingError(key, f"has {len(shape)} axes, but the model takes {len(declared)}")
    for axis, (ours, theirs) in enumerate(zip(shape, declared, strict=True)):
        if isinstance(ours, int) and isinstance(theirs, int) and ours != theirs:
            raise SettingError(key, f"has {ours} on axis {axis}, but the model takes {theirs}")


def _require_range(bounds: tuple[float, float], value: GraphInput, key: str) -> None:
    low, high = bounds
    if low > high:
        raise SettingError(key, f"runs backwards, from {low:g} to {high:g}")
    if value.dtype and "int" in value.dtype:
        import numpy as np

        limits = np.iinfo(value.dtype)
        most = value.table_rows - 1 if value.table_rows else limits.max
        if low < limits.min or high > most:
            raise SettingError(key, f"goes beyond what the model takes: {limits.min} to {most}")
