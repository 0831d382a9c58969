"""Composes one option of a group with Hydra: defaults lists, `_self_` and `@package`.

Hydra decides which files take part, in what order and under which keys. We merge them
ourselves, because its merged config forgets which file a key came from, and because its public
`compose` needs global state that a user's own Hydra application may hold.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hydra._internal.config_repository import ConfigRepository
from hydra._internal.defaults_list import create_defaults_list
from hydra.core.object_type import ObjectType
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from runner.core.errors import RunnerError, suggest
from runner.core.typed import plain
from runner.plan import yaml_file
from runner.plan.layer import Layer, Setting, flatten
from runner.plan.library import GROUPS, Library

_ROOT = "_root_"
_SHADOWED = "~"
"""`v100~` is the file that `v100` hides, so that a user's v100.yaml can inherit from ours."""


def compose(library: Library, group: str, option: str) -> Layer:
    """The option's settings, with those that it inherits before its own."""
    source = _Source(library, root={group: option} if group else option)
    where = yaml_file.shown(library.files(f"{group}/{option}".lstrip("/"))[0])
    try:
        parts = create_defaults_list(_Repository(source), _ROOT, [], False, False).defaults
    except MissingConfigException as error:
        folder, _, name = str(error.missing_cfg_file).rpartition("/")
        cure = suggest(name, library.options(folder)) if folder else ""
        raise RunnerError(f"{where}: its defaults name {name}, which is no file. {cure}") from None
    except RecursionError:
        raise RunnerError(f"{where}: its defaults lead back to itself. Break the loop.") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise RunnerError(
            f"{where}: {str(error).splitlines()[0]} Use defaults to inherit, as in "
            "[v100, _self_], and a plain key to choose from another group, as in model: minilm."
        ) from None

    layer = []
    for part in parts:
        path = str(part.config_path)
        its_group, slash, its_option = path.partition("/")
        if slash and its_group in GROUPS and its_group != group:
            layer.append(Setting((its_group,), its_option, where))
        elif path != _ROOT:
            package = tuple(part.package.split(".")) if part.package else ()
            if package[: path.count("/")] == tuple(path.split("/")[:-1]) and slash:
                package = (group,)  # Sub-folders only keep files tidy.
            body = {key: value for key, value in source.body(path).items() if key != "defaults"}
            if body:
                layer += flatten(package, body, yaml_file.shown(source.file(path)))
    return layer


class _Source(ConfigSource):
    """Shows Hydra each file's header and defaults list."""

    def __init__(self, library: Library, root: object) -> None:
        super().__init__("runner", "runner://")
        self._library = library
        self._bodies: dict[str, Mapping[str, Any]] = {_ROOT: {"defaults": [root, "_self_"]}}

    @staticmethod
    def scheme() -> str:
        return "runner"

    def file(self, config_path: str) -> Path:
        return self._library.files(config_path.rstrip(_SHADOWED))[_depth(config_path)]

    def body(self, config_path: str) -> Mapping[str, Any]:
        if config_path not in self._bodies:
            body = yaml_file.load(file := self.file(config_path))
            if isinstance(body, list) and config_path.startswith("suite/"):
                body = {"cases": body}
            if not isinstance(body, Mapping):
                raise RunnerError(f"{yaml_file.shown(file)} must hold `key: value` lines")
            self._bodies[config_path] = body
        return self._bodies[config_path]

    def load_config(self, config_path: str) -> ConfigResult:
        defaults = plain(self.body(config_path).get("defaults") or [])
        name = config_path.rpartition("/")[2]
        if isinstance(defaults, list):
            defaults = [name + _SHADOWED if d == name.rstrip(_SHADOWED) else d for d in defaults]
        text = "" if config_path == _ROOT else yaml_file.read_text(self.file(config_path))
        package = re.search(r"^\s*#\s*@package\s+(\S+)", text, re.MULTILINE)
        header = {"package": package[1] if package else None}
        return ConfigResult("runner", self.path, OmegaConf.create({"defaults": defaults}), header)

    def is_config(self, config_path: str) -> bool:
        files = self._library.files(config_path.rstrip(_SHADOWED))
        return config_path == _ROOT or len(files) > _depth(config_path)

    def is_group(self, config_path: str) -> bool:
        return any((folder / config_path).is_dir() for folder in self._library.folders)

    def available(self) -> bool:
        return True

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return self._library.options(config_path)


class _Repository(ConfigRepository):
    def __init__(self, source: _Source) -> None:
        self.sources = [source]


def _depth(config_path: str) -> int:
    return len(config_path) - len(config_path.rstrip(_SHADOWED))
