"""Sees to it that a job imports its own tree's code, however the project is installed.

An editable install points at the working tree, and a plain one is a copy. With either, both sides
of a comparison would run the same code, and any change would pass.
"""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from runner.core.errors import RunnerError
from runner.core.job import Source
from runner.machine import interpreters
from runner.prepare.sources import checkouts_dir

_PROBE = Path(__file__).with_name("import_probe.py")


def import_path(
    source: Source, workdir: str, python: str, env: Mapping[str, str]
) -> tuple[str, ...]:
    """The folders to put first on PYTHONPATH. Raises if that is not enough."""
    usual = [Path(base, part) for base in (workdir, source.folder) for part in ("src", ".")]
    held = {name: root for root in reversed(usual) for name in _importable(root)}
    seen = _probe(python, list(held), source, workdir, env)
    roots = [own for entry in seen["path"] if (own := _in_own_tree(entry, source, seen))]
    wanted = {name: root for root in reversed(roots) for name in _importable(root)}
    for name, found in seen["roots"].items():
        own = found and _in_own_tree(found, source, seen)
        if own and name in _importable(own):
            wanted[name] = own
        elif name in held and (own or name in seen["installed"]):
            wanted[name] = held[name]
    if not (path := tuple(dict.fromkeys(map(str, [*roots, *wanted.values()])))):
        return ()

    first = os.pathsep.join(filter(None, [*path, env.get("PYTHONPATH", os.getenv("PYTHONPATH"))]))
    proved = _probe(python, list(wanted), source, workdir, {**env, "PYTHONPATH": first})["roots"]
    for name in wanted:
        # None is for a name that Python has built in.
        if proved[name] and not Path(proved[name]).is_relative_to(source.folder):
            raise RunnerError(
                f"{python} would import {name} from {proved[name]}, whichever commit is measured, "
                "through a hook that its installation added. Uninstall it from that Python, or "
                "choose one without it with runtime.python."
            )
    return path


def _importable(root: Path) -> Iterator[str]:
    for path in root.iterdir() if root.is_dir() else ():
        if path.stem.isidentifier() and (path.suffix == ".py" or (path / "__init__.py").is_file()):
            yield path.stem


def _in_own_tree(place: str, source: Source, seen: Mapping[str, Any]) -> Path | None:
    """The same place in this job's tree, for one in the working tree or in any checkout."""
    path = Path(place)
    inner = [prefix for prefix in seen["prefixes"] if not Path(source.top).is_relative_to(prefix)]
    if any(map(path.is_relative_to, inner)) or path.name.endswith("-packages"):
        return None  # An environment that is kept inside the repository.
    if path.is_relative_to(checkouts_dir()):
        return Path(source.folder, *path.relative_to(checkouts_dir()).parts[1:])
    return source.folder / path.relative_to(source.top) if path.is_relative_to(source.top) else None


def _probe(python: str, names: list[str], source: Source, cwd: str, env: Mapping[str, str]) -> Any:
    asked = json.dumps({"names": names, "trees": [source.top, str(checkouts_dir())]})
    try:
        said = interpreters.output([python, str(_PROBE), asked], env, cwd)
        return json.loads(said.splitlines()[-1])
    except (RunnerError, ValueError, IndexError) as error:
        raise RunnerError(f"{python} can't say which code it would import: {error}") from None
