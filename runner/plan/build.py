"""Turns one stack of settings into a typed, validated job."""

import os
import re
from collections.abc import Collection, Mapping, Set
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from runner.core.errors import SettingError, suggest
from runner.core.files import user_path
from runner.core.job import Job, Settings
from runner.core.launcher import YIELDS, Launcher
from runner.core.settings import PATHS, Hardware, Measure, Model, Runtime, compile_pattern
from runner.core.typed import field_types, parse, plain
from runner.plan import engines, unused_settings
from runner.plan.catalog import Catalog
from runner.plan.drafts import Draft
from runner.plan.interpolate import Interpolated, interpolate
from runner.plan.key_types import KeyTypes
from runner.plan.layer import (
    COMMAND_LINE,
    DELETE,
    HYDRA,
    MISSING,
    WHICH_CODE,
    Key,
    Layer,
    Setting,
    flatten,
    last,
    merge,
    origin_of,
)
from runner.plan.library import EXPERIMENT, GROUPS
from runner.plan.plugins import Plugin, require_metric
from runner.plan.references import overlaps, texts
from runner.plan.selection import Selection
from runner.plan.threads import default_threads, with_default_threads

_CHOSEN_LATE = ("model", "launcher", "runtime")  # A workload, a SKU or a case may choose these.
_SECTIONS = {"hardware": Hardware, "model": Model, "runtime": Runtime, "measure": Measure}


def build(draft: Draft, catalog: Catalog, cores: int | None) -> Job:
    """`cores` is the default for `threads`. None leaves that to the node that runs the job."""
    layer = _known_to_hydra(draft) + with_choices(draft.stack, catalog, draft.selection.files)
    try:
        return _build(layer, draft.selection, catalog, cores)
    except SettingError as error:
        error.origin = (
            error.origin
            or origin_of(layer, error.key)
            or origin_of(layer, f"workload.{error.key}")
            or (
                origin_of(layer, error.key.rpartition(".")[0]) if "not set" in error.problem else ""
            )
        )
        raise


def _known_to_hydra(draft: Draft) -> Layer:
    """What `${hydra:...}` gives."""
    choices = {k: v for k, v in draft.selection.choices.items() if k not in _CHOSEN_LATE}
    known = {"job": {"num": draft.number}, "runtime": {"choices": choices}}
    return list(flatten((HYDRA,), known, ""))


def with_choices(stack: Layer, catalog: Catalog, lasting: Collection[str]) -> Layer:
    """Adds the chosen options' files, and discards the keys that were set for another option.

    Those of the `lasting` files hold for whichever option is chosen, as they do in Hydra.
    """
    final = {s.key[0]: s for s in stack if s.chooses and s.key[0] in _CHOSEN_LATE}
    layer = [Setting(("paths", name), path, "the environment") for name, path in _site_paths()]
    for group, choice in final.items():
        if choice.value is not None and choice.value is not DELETE:
            name, own = catalog.get(choice)
            layer += [Setting((group, "name"), name, choice.origin), *own]
            layer.append(Setting((HYDRA, "runtime", "choices", group), name, ""))
    superseded: dict[str, bool] = {}
    for setting in stack:
        group = setting.key[0]
        if setting.chooses:
            superseded[group] = group in final and setting.value != final[group].value
        elif not superseded.get(group) or setting.key in WHICH_CODE or setting.origin in lasting:
            layer.append(setting)
    return layer


def _site_paths() -> list[tuple[str, str]]:
    return [(name, path) for name in PATHS if (path := os.environ.get(f"RUNNER_{name.upper()}"))]


def _build(layer: Layer, files: Selection, catalog: Catalog, cores: int | None) -> Job:
    tree = merge(layer)
    if (fallback := last(layer, "hardware", "runtime")) and isinstance(fallback.value, str):
        tree["hardware"]["runtime"] = _runtime_named(fallback, catalog)
    model = tree.get("model")
    written = str(model.get("path") or "/") if isinstance(model, dict) else "/"
    _tidy(tree)
    has_threads = tree.get("threads") is not None
    interpolated = interpolate(tree, cores, _spare(files, layer, catalog))
    del tree[HYDRA]
    _require_given(tree, files)
    _tidy(tree)

    workload, launcher_options = tree.pop("workload"), tree.pop("launcher", None)
    if not launcher_options:
        cure = f"Add `launcher:` with one of {', '.join(catalog.library.options('launcher'))}."
        raise SettingError("workload.launcher", "is not set", cure)
    workload_name = str(workload.pop("name"))
    launcher_name = str(launcher_options.pop("name", launcher_options.get("_target_")))
    import_dirs = catalog.library.import_dirs
    plugin = Plugin(launcher_options, import_dirs)
    if is_dataclass(plugin.launcher):
        launcher_options = {"_target_": launcher_options["_target_"], **plain(plugin.launcher)}
    options, variables = _options(plugin, workload, interpolated, files, catalog)
    engines.require_task(plugin.launcher, launcher_name, options.get("task"), catalog)

    job = Job(
        **vars(parse(Settings, tree)),
        workload=workload_name,
        launcher=launcher_name,
        options=options,
        variables=variables,
        root_variables=tuple(name for name in variables if name in files.own_keys),
        launcher_options=plain(launcher_options),
        workdir=str(Path.cwd()),
        has_relative_model=not written.startswith(("/", "~", "${workdir}")),
        import_dirs=import_dirs,
        engine_runtime=_engine_runtime(plugin.launcher, catalog),
        export_runtime=_export_runtime(tree.get("model"), catalog),
    )
    if (
        cores
        and not has_threads
        and job.threads not in (None, share := default_threads(plugin, job, cores))
    ):
        # `${threads}` was resolved before it was known how many ranks share the cores.
        return _build([*layer, Setting(("threads",), share, "the default")], files, catalog, cores)
    for runtime in filter(None, (job.runtime, job.hardware.runtime)):
        runtime.require_one_source()
    for pattern in job.oom_patterns:
        compile_pattern(pattern, "oom_patterns")
    _require_read(layer, job, interpolated.used, files)
    return _checked_by(plugin, job, layer, interpolated.used, cores)


def _spare(files: Selection, layer: Layer, catalog: Catalog) -> list[str]:
    """The keys of a primary config's groups that the launcher doesn't take itself."""
    if not files.spare_keys:
        return []
    types = KeyTypes(layer, catalog)
    return [n for n in files.spare_keys if types.knows_workload and not types.kind(("workload", n))]


def _require_given(tree: dict[str, Any], files: Selection) -> None:
    """As in Hydra, a group of the user's may leave a key open that nothing reads."""
    for key, text in texts((), tree):
        if text == MISSING and not (key[0] == "workload" and key[2:] and key[1] in files.own_keys):
            name = ".".join(key).removeprefix("workload.")
            raise SettingError(name, f"is still {MISSING}", f"Give it a value, as in {name}=VALUE.")


def _require_read(layer: Layer, job: Job, used: Set[Key], files: Selection) -> None:
    """A key of the user's group that is typed, and that nothing reads, is most likely misspelt."""
    groups = {re.split("[@.]", name.replace("/", "."))[0] for name in files.typed}
    for key, value, origin in layer if job.root_variables or groups else ():
        is_own = key[0] == "workload" and key[1] in job.variables
        is_typed = is_own and origin == COMMAND_LINE and value is not DELETE
        if not is_typed or any(overlaps(key, each) for each in used):
            continue
        if key[1] in groups.union(job.root_variables):
            read = [".".join(each[1:]) for each in used if each[:2] == key[:2]]
            problem = f"has no effect, since workload={job.workload} never reads it"
            raise SettingError(".".join(key[1:]), problem, suggest(".".join(key[1:]), read))


def _runtime_named(choice: Setting, catalog: Catalog) -> dict[str, Any]:
    name, own = catalog.get(choice)
    return {"name": name, **merge(own).get("runtime", {})}


def _engine_runtime(launcher: object, catalog: Catalog) -> Runtime | None:
    if not (engines.tasks_of(launcher) and (name := getattr(launcher, "runtime", None))):
        return None
    choice = Setting(("runtime",), name, f"{type(launcher).__name__}.runtime")
    return parse(Runtime, _runtime_named(choice, catalog), "runtime")


def _export_runtime(model: object, catalog: Catalog) -> Runtime | None:
    if not (isinstance(model, dict) and (model.get("hub") or model.get("path"))):
        return None
    return parse(Runtime, _runtime_named(Setting(("runtime",), "export", "export"), catalog))


def _tidy(tree: dict[str, Any]) -> None:
    """Drops what was emptied, and makes paths absolute, since jobs run in other folders."""
    for section in ("expect", "paths", "measure", "checks", "oom_patterns"):
        if isinstance(value := tree.get(section), dict):
            tree[section] = {key: item for key, item in value.items() if item not in (None, "")}
        elif value is None:
            tree.pop(section, None)
    if isinstance(paths := tree.get("paths"), dict):
        for name in paths:
            if name not in PATHS:
                cure = suggest(name, PATHS, "paths.")
                raise SettingError(f"paths.{name}", "is not a setting", cure)
            _make_absolute(paths, name)
    if isinstance(model := tree.get("model"), dict):
        model.setdefault("name", model.get("path") or model.get("hub") or "model")
        _make_absolute(model, "path")
        if os.path.exists(user_path(str(model.get("tokenizer") or ""))):  # noqa: PTH110
            _make_absolute(model, "tokenizer")  # Or else it is a hub id.
    for holder in (tree, tree.get("hardware")):
        runtime = holder.get("runtime") if isinstance(holder, dict) else None
        if isinstance(runtime, dict) and "/" in str(runtime.get("python")):
            _make_absolute(runtime, "python")


def _make_absolute(section: dict[str, Any], key: str) -> None:
    if isinstance(path := section.get(key), str | int) and "${" not in str(path):
        # Not `resolve`: an environment's python is a link, and stops being that one if followed.
        section[key] = os.path.normpath(Path.cwd() / user_path(str(path)))


def _options(
    plugin: Plugin,
    workload: Mapping[str, Any],
    interpolated: Interpolated,
    files: Selection,
    catalog: Catalog,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The `workload.*` keys that the launcher takes, with its defaults, and the user's own."""
    if (kind := plugin.options(workload)) is None:
        return plain(workload), {}
    used = {k for k in workload if any(overlaps(("workload", k), u) for u in interpolated.used)}
    known = field_types(kind).keys() - {
        f.name for f in fields(kind) if f.metadata == YIELDS and f.name in used
    }
    for name in workload:
        if name not in known and name not in used:
            if name in catalog.library.own_groups:
                raise _unused_group(name)
            cure = _nearest_key(name, plugin.launcher, kind, used)
            raise SettingError(name, "is not a setting", cure)
    taken = {k: interpolated.with_numbers(value) for k, value in workload.items() if k in known}
    own = {
        key: interpolated.with_numbers(value) if key in files.own_keys else value
        for key, value in workload.items()
        if key not in known
    }
    return plain(parse(kind, taken, "workload")), plain(own)


def _unused_group(name: str) -> SettingError:
    cure = f"Hand its keys to the program, as in ${{{name}.KEY}}, or leave it out."
    if name == EXPERIMENT:
        cure = "Start its file with the line: # @package _global_"
    return SettingError(name, "has no effect, since the workload never reads it", cure)


def _nearest_key(name: str, launcher: Launcher, options: type, own: set[str]) -> str:
    sections = {"workload": options, **_SECTIONS}
    if is_dataclass(launcher):
        sections["launcher"] = type(launcher)
    keys = [*field_types(Settings), *GROUPS, "cases", *(f"paths.{path}" for path in PATHS)]
    keys += [f"{section}.{key}" for section, kind in sections.items() for key in field_types(kind)]
    cure = suggest(name, [*keys, *(f"workload.{key}" for key in sorted(own))])
    return cure if cure.startswith("Did") else "`--cfg job` shows every key that this job takes."


def _checked_by(
    plugin: Plugin, job: Job, layer: Layer, interpolated: Set[Key], cores: int | None
) -> Job:
    """The job, once its launcher has accepted it, with `threads` set if the launcher has any."""
    typed = [".".join(setting.key) for setting in layer if setting.origin == COMMAND_LINE]
    planned = unused_settings.commands(plugin, job)
    unused_settings.check_passed_on(plugin, job, planned, interpolated, typed)
    if cores:
        job = with_default_threads(plugin, job, cores, planned)
    named = {f"expect.{name}": name for name in job.expect}
    named |= {f"checks[{n}].metric": c.metric for n, c in enumerate(job.checks) if c.metric}
    for key, name in named.items():
        require_metric(job, name, key)
    return job
