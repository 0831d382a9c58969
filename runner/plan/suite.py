"""Reads a suite: rows of overrides, each of which may sweep."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from runner.core.errors import SettingError
from runner.plan.cases import cases_of
from runner.plan.catalog import Catalog
from runner.plan.layer import WHICH_CODE, Setting, last, row, split
from runner.plan.overrides import Axis, axis, parse_values

# A list sweeps, except under these keys, where it is the value. There, a list of lists sweeps.
_TAKE_LISTS = frozenset(
    {
        "args",
        "checks",
        "command",
        "device_ids",
        "forward_env",
        "hosts",
        "oom_patterns",
        "packages",
        "range",
        "setup",
        "shape",
    }
)
_SWEEP_TEXT = re.compile(r"(range|choice|glob)\(.*\)|[\w.+-]+(, ?[\w.+-]+)+")


@dataclass(frozen=True)
class Row:
    label: str | None
    axes: list[Axis]


def suite_rows(catalog: Catalog, choice: Setting, cores: Sequence[int]) -> list[Row]:
    """The keys beside a suite's `cases` hold for every row."""
    name, layer = catalog.get(choice)
    own, chosen = split(layer, ("suite",))
    cases, shared = cases_of(row(chosen + own))
    if not cases:
        cure = "Give its file a list of rows under `cases`."
        raise SettingError(f"suite={name}", "has no cases", cure)
    rows = []
    for case in cases:
        label = last(case, "workload", "name")
        settings = {s.key: s for s in shared + case if s.key != ("workload", "name")}
        if nested := settings.get(("suite",)):
            cure = "Inherit with a defaults list."
            raise SettingError("suite", "can't be chosen inside a suite", cure, nested.origin)
        axes = [axis(s.key, _values(s, catalog), s.origin, cores) for s in settings.values()]
        rows.append(Row(str(label.value) if label else None, axes))
    return rows


def _values(setting: Setting, catalog: Catalog) -> list[object]:
    key, value, _ = setting
    if isinstance(value, str) and _SWEEP_TEXT.fullmatch(value) and "env" not in key:
        return parse_values(".".join(key), value, catalog.library)
    if isinstance(value, list):
        is_value = key[-1] in _TAKE_LISTS or key[-1].endswith("_args") or key in WHICH_CODE
        if not is_value or (value and all(isinstance(item, list) for item in value)):
            return value
    return [value]
