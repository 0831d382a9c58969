"""From a label as people write it, a name or a number, to the number of the model's class."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from runner.core.errors import RunnerError
from runner.models.data.messages import NO_LABEL, Rows

_MOST_SHOWN = 12
_UNLABELLED = ("", "-1", "-1.0")
_BOOLEANS = {"false": 0, "true": 1}


@dataclass(frozen=True)
class Classes:
    names: tuple[str, ...] = ()
    why_none: str | None = None
    """Why labels can be of no use, for a model that is known to give no classes."""

    @classmethod
    def of(cls, config: Mapping[str, Any], given: Sequence[str] | None) -> "Classes":
        """`config` is the model's config.json, and `given` the user's own list."""
        if given is not None:
            return cls(tuple(given), None if given else "workload.labels is empty")
        saved_as = (config.get("architectures") or [""])[0]
        if saved_as and not re.search(r"(?<!Token)Classification", saved_as):
            return cls(why_none=f"a {saved_as} gives no class for a row")
        names = config.get("id2label") or {}
        return cls(tuple(str(names[key]) for key in sorted(names, key=int)))

    def number(self, label: str, where: str) -> int:
        """Raises for one that the model has no class for."""
        if self.why_none:
            return NO_LABEL
        if found := self._by_name.get(_plain(label)):
            if found[1:]:
                problem = f"{where} has the label {label!r}, which names the classes {found}"
                raise RunnerError(f"{problem}. Give its number.")
            return found[0]
        if label in _UNLABELLED:
            return NO_LABEL
        is_number = re.fullmatch(r"\d{1,9}([.,]0*)?", label)
        number = int(re.split("[.,]", label)[0]) if is_number else _BOOLEANS.get(label.lower())
        # A model with one score answers yes or no.
        if number is not None and (not self.names or number < max(2, len(self.names))):
            return number
        raise RunnerError(f"{where} has the label {label[:40]!r}, but {self._what_there_is()}")

    def noted(self, rows: Rows, has_labels: bool) -> Rows:
        notes = list(rows.notes)
        if has_labels and self.why_none:
            notes.append(f"no accuracy: {self.why_none}")
        elif 0 < rows.labelled < rows.count:
            notes.append(f"accuracy is over the {rows.labelled:,} rows that have a label")
        return replace(rows, classes=self.names, notes=tuple(notes))

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        """A whole name goes before one of its parts, as in ImageNet's `tabby, tabby cat`."""
        whole, parts = defaultdict(list), defaultdict(list)
        for number, name in enumerate(self.names):
            whole[_plain(name)].append(number)
            for part in dict.fromkeys(map(_plain, name.split(","))):
                parts[part].append(number)
        return {**parts, **whole}

    def _what_there_is(self) -> str:
        cure = (
            "Write labels as numbers from 0, or name the classes in order, as in "
            "workload.labels=[no,yes]. With workload.labels=[], labels are left out."
        )
        if not self.names:
            return f"the model does not name its classes. {cure}"
        shown = [f"{number} {name}" for number, name in enumerate(self.names[:_MOST_SHOWN])]
        more = ", ..." if self.names[_MOST_SHOWN:] else ""
        return f"the model's classes are {'; '.join(shown)}{more}. {cure}"


def _plain(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())
