"""Parses the command line's words with Hydra's grammar, into the axes of a sweep."""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override, Quote, QuotedString, RangeSweep
from hydra.errors import HydraException

from runner.core.errors import RunnerError, SettingError, suggest
from runner.core.settings import Slurm
from runner.core.typed import Spelled, field_types
from runner.plan.layer import COMMAND_LINE, DELETE, Key, canonical
from runner.plan.library import GROUPS, Library

MAX_JOBS = 100_000

_RUN_DIR_KEYS = ("hydra.run.dir", "hydra.sweep.dir")
_SLURM, _SLURM_KEYS = "hydra/launcher=submitit_slurm", "hydra.launcher."
_UNDERSTOOD = re.compile(rf"{_SLURM}|hydra/(launcher|sweeper)=basic|hydra\.mode=(RUN|MULTIRUN)")
_HYDRA_EQUIVALENTS = {
    "hydra.job.env_set": "Use hardware.env.NAME=value.",
    "hydra.job.chdir": "A command's folder is workload.cwd.",
    "hydra.searchpath": "Use --config-dir.",
    "hydra.sweeper": "Sweep on the command line, or with a suite.",
    "hydra/launcher": f"A cluster takes {_SLURM}. Choose how a job starts with launcher=NAME.",
}


@dataclass(frozen=True)
class Axis:
    """A key and the values that it takes: one value, unless it is swept."""

    key: Key
    values: Sequence[Any]
    origin: str = COMMAND_LINE


@dataclass(frozen=True)
class Overrides:
    axes: list[Axis]
    run_dir: str | None


def parse_overrides(words: Sequence[str], library: Library, cores: Sequence[int]) -> Overrides:
    """`cores` are the thread counts that `threads=sweep` stands for."""
    axes: dict[Key, Axis] = {}
    run_dir = None
    for word in words:
        name, equals, text = word.partition("=")
        if not (equals or name.startswith("~")) or not name.strip("+~.") or " " in name:
            raise RunnerError(
                f"{word!r} is not an override. Write key=value with no spaces, as in "
                "batch_size=1,8. `runner --help` lists the commands and keys."
            )
        bare = name.lstrip("+~")
        if bare.startswith(_SLURM_KEYS):
            bare = _slurm_key(bare, words)
        if "@" in bare:
            raise SettingError(bare, "moves a group to another package", "Leave out the @ part.")
        if bare in _RUN_DIR_KEYS:
            run_dir = _one_folder(bare, parse_values(bare, text, library))
        elif re.match(r"hydra[./]", bare):
            _refuse_hydra_key(bare, text)
        else:
            key = canonical((bare,))
            values = [DELETE] if name.startswith("~") else parse_values(bare, text, library)
            axes.pop(key, None)  # As in Hydra, the last mention wins.
            axes[key] = axis(key, values, COMMAND_LINE, cores)
    return Overrides(list(axes.values()), run_dir)


def asks_for_slurm(words: Sequence[str]) -> bool:
    choices = [word.lstrip("+") for word in words if word.lstrip("+").startswith("hydra/launcher=")]
    return choices[-1:] == [_SLURM]


def require_local(words: Sequence[str], command: str) -> None:
    if asks_for_slurm(words):
        cure = f"Run all of it in one allocation: srun --exclusive runner {command} ..."
        raise SettingError(_SLURM, f"is for sweeps, and `{command}` needs one machine", cure)


def _slurm_key(name: str, words: Sequence[str]) -> str:
    """Our own name for it, under which it wins over the SKU's file."""
    if not asks_for_slurm(words):
        raise SettingError(name, "has no effect on a local run", f"Add {_SLURM}.")
    own = name.removeprefix(_SLURM_KEYS)
    if own.partition(".")[0] not in (known := field_types(Slurm)):
        raise SettingError(name, "is not a setting here", suggest(own, known, _SLURM_KEYS))
    return f"hardware.slurm.{own}"


def axis(key: Key, values: Sequence[Any], origin: str, cores: Sequence[int]) -> Axis:
    if key == ("threads",) and "sweep" in values:
        if not cores:
            cure = "List the counts, as in threads=1,2,4."
            raise SettingError("threads=sweep", "can't know a compute node's cores", cure, origin)
        values = [n for value in values for n in (cores if value == "sweep" else [value])]
    if not values:
        raise SettingError(".".join(key), "sweeps over nothing", "Give it a value.", origin)
    return Axis(key, values, origin)


def parse_values(name: str, text: str, library: Library) -> list[Any]:
    """The values that the text after `=` stands for."""
    if (
        name == "runtime.commit"
        and text not in ("", "null")
        and not re.search(r"""['"(]|\$\{""", text)
    ):
        return text.split(",")  # To Hydra, the ~ and ^ of HEAD~3 are errors, and 1e5 is a number.
    try:
        override = OverridesParser.create().parse_override(f"key={text}")
    except HydraException as error:
        if re.match(r"(range|choice|glob|sort|shuffle|int|float)\(", text):
            raise SettingError(f"{name}={text}", f"is not a sweep: {error}") from None
        raise _needs_quotes(name, text) from None
    value = override.value()
    if (override.is_sweep_override() or isinstance(value, list)) and os.path.lexists(text):
        raise _needs_quotes(name, text)
    if isinstance(value, Glob):
        if name not in GROUPS:
            raise SettingError(name, "is not a group", f"glob() works on {', '.join(GROUPS)}.")
        return list(value.filter(library.options(name)))
    if override.is_interval_sweep():
        raise SettingError(name, "can't be an interval()", "Use range(start,stop,step).")
    values = _sweep(name, override) if override.is_sweep_override() else [value]
    if len(parts := text.split(",")) == len(values) and "(" not in text:
        pairs = zip(values, parts, strict=True)
        return [Spelled(part.strip()) if type(v) is float else v for v, part in pairs]
    return values


def spell(key: Key, value: Any) -> str:
    """The override that sets a key to a value."""
    name = ".".join(key)
    return f"~{name}" if value is DELETE else f"{name}={_spell_value(value)}"


def _spell_value(value: Any) -> str:
    if isinstance(value, str):
        is_word = re.fullmatch(r"[A-Za-z_/][\w./:-]*", value, re.ASCII)
        is_keyword = value.lower() in ("true", "false", "null", "inf", "nan")
        quoted = QuotedString(value, Quote.double).with_quotes()
        return value if is_word and not is_keyword else quoted
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{_spell_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_spell_value, value)) + "]"
    return str(value) if isinstance(value, Spelled) else json.dumps(value)


def _sweep(name: str, override: Override) -> list[Any]:
    sweep = override.value()
    if isinstance(sweep, RangeSweep):
        if not sweep.step:
            raise SettingError(name, "has a range() whose step is 0")
        # Counted first, because shuffle(range(...)) would write the whole range out.
        if ((sweep.stop or 0) - (sweep.start or 0)) / sweep.step > MAX_JOBS:
            raise too_many_jobs()
    return [Override._convert_value(v) for v in islice(override.sweep_iterator(), MAX_JOBS + 1)]


def too_many_jobs() -> RunnerError:
    return RunnerError(
        f"this sweep has more than {MAX_JOBS:,} jobs. Sweep fewer values, or split it into runs."
    )


def _needs_quotes(name: str, text: str) -> RunnerError:
    if text[:1] == "[" and text[-1:] == "]" and not os.path.lexists(text):
        value = _spell_value([item.strip(" '\"") for item in text[1:-1].split(",")])
    else:
        value = QuotedString(text, Quote.double).with_quotes()
    return RunnerError(
        f"{name}={text} has characters that Hydra's grammar reads specially. "
        f"Quote it: {shlex.quote(f'{name}={value}')}"
    )


def _one_folder(name: str, values: list[Any]) -> str:
    if len(values) != 1 or not isinstance(values[0], str | int | float) or values[0] == "":
        raise SettingError(name, "must be one folder")
    return str(values[0])


def _refuse_hydra_key(name: str, text: str) -> None:
    if not _UNDERSTOOD.fullmatch(f"{name}={text}"):
        cures = [cure for start, cure in _HYDRA_EQUIVALENTS.items() if name.startswith(start)]
        fallback = f"Of Hydra's own keys, {' and '.join(_RUN_DIR_KEYS)} work."
        raise SettingError(name, "has no effect here", cures[0] if cures else fallback)
