"""Resolves `${key}` with OmegaConf, and reports which keys were used."""

import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from runner.core.errors import SettingError, suggest
from runner.core.job import Settings
from runner.core.launcher import FOLDER
from runner.core.settings import MODEL_PATH, PATHS, Model, path_placeholder
from runner.core.typed import Spelled, convert, field_types
from runner.plan.layer import ROOT_KEYS, Key, canonical, flatten
from runner.plan.threads import THREADS

_REFERENCE = re.compile(r"(?<!\\)\$\{\s*\.*([\w.]+)\s*[}\[]")

# A program that is handed a key needs a value for it, even where nobody chose one.
_WHEN_UNSET = {
    "batch_size": 1,
    "seq_len": 128,
    "precision": "fp32",
    "max_predictions": 20,
    "replicas": 1,
    "instances": 1,
    "grad_accumulation": 1,
    "seed": 3,
}

if not OmegaConf.has_resolver("now"):
    OmegaConf.register_new_resolver("now", time.strftime, use_cache=True)


def interpolate(tree: dict[str, Any], cores: int | None) -> set[Key]:
    """Resolves the tree in place. Returns the keys that reach a launcher by interpolation."""
    leaves = [(key, value) for key, value, _ in flatten((), tree, "") if "${" in str(value)]
    if not leaves:
        return set()
    written = {key: _REFERENCE.findall(str(value)) for key, value in leaves}
    names = {name for found in written.values() for name in found}
    for name in {canonical((name,))[0] for name in names}:
        _settle(tree, name, cores)

    scope = _scope(tree, {name.partition(".")[0] for name in names} | {k[0] for k, _ in leaves})
    for key, _ in leaves:
        _check_references(key, written[key], scope)
    try:
        config = OmegaConf.create(scope)
        resolved = {
            top: OmegaConf.to_container(node, resolve=True)
            if OmegaConf.is_config(node := config[top])
            else node
            for top in {key[0] for key, _ in leaves}
        }
    except OmegaConfBaseException as error:
        cure = r"Write \${ for a literal ${, and ${folder} for the attempt's folder."
        key_name = str(error.full_key or ".".join(leaves[0][0]))
        problem = f"can't be resolved: {str(error).splitlines()[0]}"
        raise SettingError(key_name, problem, cure) from None
    for key, _ in leaves:
        _parent(tree, key)[key[-1]] = _parent(resolved, key)[key[-1]]
    passed = (key for key in written if key[0] in ("workload", "launcher", "hardware"))
    return {canonical((name,)) for key in passed for name in written[key]}


def resolve_text(key: str, text: str) -> str:
    """Resolves text that stands outside any job, such as `out/${now:%H-%M}`."""
    tree = {key: text}
    interpolate(tree, cores=1)
    return str(tree[key])


def _settle(tree: dict[str, Any], name: str, cores: int | None) -> None:
    """Gives a root key the value that the job will record: `fp16`, though `FP16` was typed."""
    defaults = _WHEN_UNSET | {"threads": cores}
    if name in defaults and "${" not in str(value := tree.get(name)):
        hint = field_types(Settings)[name]
        tree[name] = defaults[name] if value is None else convert(hint, value, name)


def _scope(tree: dict[str, Any], wanted: set[str]) -> dict[str, Any]:
    """What an interpolation can see. A workload's key answers with or without `workload.`."""
    given = tree.get("paths") if isinstance(tree.get("paths"), Mapping) else {}
    paths = {name: path_placeholder(name) for name in PATHS} | dict(given or {})
    scalars = {key: value for key, value in tree.items() if not isinstance(value, dict | list)}
    workload = scalars | tree.get("workload", {})
    ours = {"folder": FOLDER, "workdir": str(Path.cwd()).replace("${", r"\${")}
    scope = ours | workload | tree | {"paths": paths, "workload": workload}
    if isinstance(model := scope.get("model"), dict) and not model.get("path"):
        scope["model"] = {**model, "path": MODEL_PATH}
    if scope.get("threads") is None:
        scope["threads"] = THREADS
    # The rest stay as names, for suggestions: OmegaConf takes its time over every node.
    return {name: _primitive(value) if name in wanted else None for name, value in scope.items()}


def _primitive(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _primitive(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_primitive(item) for item in value]
    if isinstance(value, Spelled):
        return float(value) if value.text == repr(float(value)) else value.text
    return value


def _check_references(user: Key, names: list[str], scope: dict[str, Any]) -> None:
    for name in names:
        for place in _places(user, scope):
            if (value := _lookup(place, name)) is not None:
                break
        if value is None:
            known = [".".join(s.key) for s in flatten((), scope, "")]
            cure = f"Set {name}." if name in ROOT_KEYS or name in known else suggest(name, known)
            if name.startswith("model.") and name.removeprefix("model.") in field_types(Model):
                cure = f"Choose a model that has one, or set {name}."
            raise SettingError(".".join(user), f"uses ${{{name}}}, which is not set", cure)


def _places(user: Key, scope: dict[str, Any]) -> Iterator[Any]:
    """The root, and the mappings around a key, where a relative reference may point."""
    node = scope
    for name in user:
        yield node
        node = node[name]


def _lookup(node: Any, dotted: str) -> Any:
    for name in dotted.split("."):
        if not isinstance(node, dict):
            return node  # A list or an interpolation: OmegaConf will look inside.
        node = node.get(name)
    return node


def _parent(tree: dict[str, Any], key: Key) -> Any:
    for name in key[:-1]:
        tree = tree[name]
    return tree
