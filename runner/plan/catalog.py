"""Turns a choice such as `hardware=MI100_32G` or `model=mine.onnx` into its settings."""

from contextlib import suppress
from pathlib import Path

from runner.core.errors import RunnerError, SettingError, suggest
from runner.plan import yaml_file
from runner.plan.compose import compose
from runner.plan.layer import Layer, Setting, row
from runner.plan.library import Library

_DEFAULTS = "runner_defaults"  # Not `config`: many projects have a conf/config.yaml of their own.


class Catalog:
    """Composes each option once."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.defaults = row(compose(library, "", _DEFAULTS))
        self._layers: dict[tuple[str, str], tuple[str, Layer]] = {}

    def get(self, choice: Setting) -> tuple[str, Layer]:
        """The name and the settings of the option that a setting chooses."""
        group, word = choice.key[-1], choice.value
        if not isinstance(word, str | int | float):
            cure = f"Choose from: {', '.join(self.library.options(group))}."
            raise SettingError(group, "must be the name of one option", cure, choice.origin)
        if (key := (group, str(word))) not in self._layers:
            self._layers[key] = self._load(*key, choice.origin)
        return self._layers[key]

    def _load(self, group: str, word: str, origin: str) -> tuple[str, Layer]:
        if option := self._option(group, word):
            return option, compose(self.library, group, option)
        if group == "model" and word.startswith("hf:"):
            return word, [Setting(("model", "hub"), word.removeprefix("hf:"), origin)]
        if group == "model" and word and ("/" in word or "." in word or Path(word).exists()):
            return word, [Setting(("model", "path"), word, origin)]
        cure = suggest(word, self.library.options(group))
        if "/" in word or not cure.startswith("Did"):
            cure += f" To add one, write conf/{group}/NAME.yaml, or give --config-dir."
        raise SettingError(f"{group}={word}", "is not an option", cure.strip(), origin)

    def _option(self, group: str, word: str) -> str | None:
        options = self.library.options(group)
        stem = word.removesuffix(".yaml").removesuffix(".yml")
        if stem in options:
            return stem
        matches = [option for option in options if option.lower() == stem.lower()]
        if not matches and group == "hardware":
            matches = [option for option in options if self._sku_name(option) == word.lower()]
        if len(matches) > 1:
            raise RunnerError(f"{group}={word} could be {' or '.join(matches)}. Name one of them.")
        return matches[0] if matches else None

    def _sku_name(self, option: str) -> str | None:
        # A broken file for another SKU should not stop this one.
        with suppress(RunnerError):
            body = yaml_file.load(self.library.files(f"hardware/{option}")[0])
            if isinstance(body, dict):
                return str(body.get("name")).lower()
        return None
