"""Finds the files behind some overrides: the primary config, experiments, groups, SKU, workload.

Unlike Hydra, a group needs no place in a defaults list. One that has none is given one here.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from runner.core.errors import RunnerError
from runner.plan import hydra_keys
from runner.plan.cases import Pairing, pair
from runner.plan.catalog import Catalog
from runner.plan.compose import Choices, Composition, Part, compose
from runner.plan.key_types import KeyTypes
from runner.plan.layer import (
    COMMAND_LINE,
    DELETE,
    HYDRA,
    Layer,
    Setting,
    canonical,
    last,
    row,
    split,
)
from runner.plan.library import EXPERIMENT, GROUPS


@dataclass(frozen=True, eq=False)
class Selection:
    pairing: Pairing
    groups: Layer
    """From the groups that no defaults list names."""
    experiment: Layer
    hydra: Layer
    """The files' keys under `hydra`, without that word."""
    typed: Choices
    """The overrides that chose among the user's groups, and so set no key."""
    choices: Choices
    files: frozenset[str]
    """The primary config, the experiments and their groups."""
    own_keys: frozenset[str]
    """Those that these files set at their top, which are no root keys of ours."""
    spare_keys: frozenset[str]
    """Those of them that groups set unasked, and that a workload need not use."""

    def without_choices(self, layer: Layer) -> Layer:
        return [s for s in layer if group_name(s) not in self.typed] if self.typed else layer


def group_name(setting: Setting) -> str:
    """Of the user's group that a setting would choose from, with any `@package`."""
    return ".".join(setting.key[setting.key[0] == "workload" :])


class Selector:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._library = catalog, catalog.library
        self._known: dict[str, Selection] = {}

    def select(self, words: Layer) -> Selection:
        """`words` are those of a suite's row and of the command line."""
        choosing = [s for s in words if s.chooses or s.key[0] == HYDRA or self._may_choose(s)]
        if (key := repr([(s.key, s.value) for s in choosing])) not in self._known:
            self._known[key] = self._select(choosing)
        return self._known[key]

    def _may_choose(self, setting: Setting) -> bool:
        group = group_name(setting).partition("@")[0] if self._library.own_groups else ""
        return group in self._library.own_groups and not isinstance(setting.value, Mapping)

    def _select(self, words: Layer) -> Selection:
        primary = hydra_keys.primary(words, self._library)
        asked = {group_name(s): _option(s.value) for s in words if self._may_choose(s)}
        ours = {s.key[0]: s.value for s in words if s.chooses and isinstance(s.value, str)}
        added: list[str] = []
        while True:
            # An `override` reaches only what is listed before it. An experiment is added first,
            # since it may list the other groups, and stands last, to win over them.
            before = [{name: None} for name in reversed(added) if name not in asked]
            entries = [
                *before,
                *primary,
                *({name: None} for name in reversed(added) if name in asked),
            ]
            root = compose(self._library, entries, "", ours | asked, skip_missing=True)
            found = self._assembled(root, primary, words, asked, skip_missing=True)
            stack = found.pairing.stack(found.groups + found.experiment + _chosen(words))
            loose = [
                name
                for name in sorted(root.unlisted, key=lambda name: name != EXPERIMENT)
                if name not in (*ours, *added)
                and (name in GROUPS or name not in found.pairing.choices)
                if name not in asked or not self._is_key(name, asked[name], stack)
            ]
            if not loose:
                root = compose(self._library, entries, "", ours | asked)
                return self._assembled(root, primary, words, asked)
            added.append(loose[0])

    def _assembled(
        self,
        root: Composition,
        primary: list[str],
        words: Layer,
        asked: Choices,
        skip_missing: bool = False,
    ) -> Selection:
        low, groups, experiment = list[Part](), list[Part](), list[Part]()
        for part in root.parts:
            is_experiment = any(path.startswith(f"{EXPERIMENT}/") for path in part.lineage)
            is_primary = [part.lineage[-1]] == primary
            (experiment if is_experiment else low if is_primary else groups).append(part)
        layers = [self._layer(parts) for parts in (low, groups, experiment)]
        own = {
            name: option
            for name, option in root.overrides.items()
            if name.partition("@")[0] in self._library.own_groups and not name.startswith(HYDRA)
        }
        given = (
            self._catalog.defaults(own, True).layer + [s for each in layers for s in each] + words
        )
        hardware, workload = last(given, "hardware"), last(given, "workload")
        if not hardware or not workload:
            raise RunnerError("choose a hardware and a workload, as in hardware=cpu")
        names = map(self._catalog.name, (hardware, workload))
        pairing = pair(self._catalog, next(names), next(names), own, skip_missing)
        choices = {**pairing.choices, **root.choices}
        spare = _own_keys([part for part in low if part.lineage[1:]])
        return Selection(
            replace(pairing, primary=layers[0]),
            groups=layers[1],
            experiment=layers[2],
            hydra=split([s for p in low + groups + experiment for s in p.settings], (HYDRA,))[0],
            typed={name: option for name, option in asked.items() if name in choices},
            choices=choices,
            files=frozenset(s.origin for s in root.layer) - {COMMAND_LINE},
            own_keys=_own_keys(root.parts),
            spare_keys=spare.difference(re.split("@|/", name)[-1] for name in asked),
        )

    def _layer(self, parts: list[Part]) -> Layer:
        """As in Hydra, an option that is listed after `_self_` wins over the file's keys for it."""
        layer: Layer = []
        for part in parts:
            settings = row(s for s in part.settings if s.key[0] != HYDRA)
            is_listed = part.lineage[0].partition("/")[0] in GROUPS
            if is_listed and settings and any(s.key[0] == settings[0].key[0] for s in layer):
                theirs = {s.key for s in self._catalog.get(settings[0])[1]}
                layer = [s for s in layer if s.key not in theirs]
            layer += settings
        return layer

    def _is_key(self, name: str, option: Any, stack: Layer) -> bool:
        """Whether `name=option` sets a plain key, though a folder has that name."""
        if "@" in name or "/" in name:
            return False
        key, types = canonical((name,)), KeyTypes(stack, self._catalog)
        if kind := types.kind(key):
            return kind is not dict
        texts = " ".join(str(s.value) for s in stack)
        reference = rf"\$\{{([\w.]+:)?\s*(workload\.)?{re.escape(name)}"
        if re.search(rf"{reference}[.\[]", texts):
            return False
        if last(stack, *key) or re.search(rf"{reference}\s*[}},]", texts):
            return True
        return option is None or not (types.knows_workload or name == EXPERIMENT)


def _option(value: Any) -> Any:
    if value is DELETE or value is None:
        return None
    return (
        list(map(_option, value)) if isinstance(value, list) else str(value).removesuffix(".yaml")
    )


def _chosen(words: Layer) -> Layer:
    return [setting for setting in words if setting.chooses]


def _own_keys(parts: Sequence[Part]) -> frozenset[str]:
    keys = (canonical(s.key) for part in parts for s in part.settings if s.key[0] != "workload")
    return frozenset(key[1] for key in keys if key[0] == "workload")
