"""Where a runtime's interpreter is, and what an interpreter can do."""

import hashlib
import json
import os
import subprocess
import sys
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from runner.core.errors import RunnerError
from runner.core.files import cache_dir
from runner.core.settings import Provider, Runtime

OWN_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"

# Importing a vendor's framework from a cold network disk can take a minute.
_PROBE_TIMEOUT_S = 120
_ANSWER = "runner-probe:"
# `-c` puts the working directory on the path, where a source checkout may shadow a package.
_PROBE = f"""
import importlib, sys
sys.path[:] = filter(None, sys.path)
module = importlib.import_module(sys.argv[1])
print("\\n{_ANSWER}", *%s)
"""

_INSTALLED = "[f.name for p in sys.path for f in module.Path(p).glob('*.dist-info')]"
ARITHMETIC = ("onnxruntime", "numpy", "torch", "poptorch")


def interpreter(runtime: Runtime) -> str:
    """The Python that a runtime has, or will have once it is built."""
    if runtime.is_built:
        return str(folder(runtime) / "bin" / "python")
    return runtime.python or sys.executable


def folder(runtime: Runtime) -> Path:
    """A built runtime's place in the cache, which machines of different kinds may share."""
    version = runtime.python_version or OWN_VERSION
    contents = [[word, _stamp(word)] for word in sorted(set(requirements(runtime)))]
    digest = hashlib.sha256(json.dumps([contents, sysconfig.get_platform()]).encode())
    return cache_dir() / "runtimes" / f"py{version}-{digest.hexdigest()[:12]}"


def requirements(runtime: Runtime) -> tuple[str, ...]:
    """What to install. A Python version alone gets our ONNX Runtime, or its nearest elder."""
    if runtime.packages:
        return runtime.packages
    from importlib import metadata

    with suppress(metadata.PackageNotFoundError):
        return (f"onnxruntime<={metadata.version('onnxruntime').partition('+')[0]}",)
    return ("onnxruntime",)


def isolation(runtime: Runtime) -> dict[str, str]:
    """The variables that keep a built runtime, and any `python` that it starts, to itself."""
    if not runtime.is_built:
        return {}
    # To Python, an empty variable is an unset one.
    emptied = {name: "" for name in ("PYTHONPATH", "PYTHONHOME") if name in os.environ}
    return {**emptied, "PATH": os.pathsep.join([str(folder(runtime) / "bin"), *os.get_exec_path()])}


def own_is_cpu_only() -> bool:
    """Tells without loading it: ONNX Runtime ships each GPU provider as a library of its own."""
    spec = find_spec("onnxruntime")
    if spec is None or spec.origin is None:
        return False
    libraries = " ".join(path.name for path in Path(spec.origin).parent.glob("capi/*"))
    return not any(f"providers_{name}" in libraries for name in get_args(Provider))


def providers(python: str, env: Mapping[str, str] | None = None) -> tuple[str, ...]:
    """Those that its ONNX Runtime was built with, if it has one. They may yet fail to start."""
    redirected = (env or {}).get("PYTHONPATH") or os.environ.get("PYTHONPATH")
    if python == sys.executable and not redirected and own_is_cpu_only():
        return ("cpu",)
    try:
        full_names = _probe(python, "onnxruntime", "module.get_available_providers()", env)
    except RunnerError:
        return ()
    names = (name.removesuffix("ExecutionProvider").lower() for name in full_names)
    return tuple(name for name in names if name in get_args(Provider))


def version(python: str, env: Mapping[str, str] | None = None) -> str | None:
    """Such as 3.11, or None if the program does not answer as Python would."""
    try:
        return ".".join(_probe(python, "sys", "module.version_info[:2]", env))
    except RunnerError:
        return None


def import_error(python: str, module: str, env: Mapping[str, str] | None = None) -> str | None:
    """Why the interpreter can't import the module, or None if it can."""
    try:
        _probe(python, module, "[]", env)
    except RunnerError as error:
        return str(error)
    return None


def releases(python: str, env: Mapping[str, str] | None = None) -> dict[str, str]:
    """The installed versions of the packages that do the arithmetic. None of them is imported."""
    names = []
    if python == sys.executable:
        names = [found.name for entry in sys.path for found in Path(entry).glob("*.dist-info")]
    else:
        with suppress(RunnerError):
            names = _probe(python, "pathlib", _INSTALLED, env)
    parts = (name.removesuffix(".dist-info").partition("-") for name in reversed(names))
    return {name: release for name, _, release in parts if name.startswith(ARITHMETIC)}


def _probe(python: str, module: str, words: str, env: Mapping[str, str] | None) -> list[str]:
    """Imports the module in that interpreter, and evaluates the expression `words` there."""
    try:
        done = subprocess.run(
            [python, "-c", _PROBE % words, module],
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_PROBE_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise RunnerError(f"no answer in {_PROBE_TIMEOUT_S} s") from None
    except OSError as error:
        raise RunnerError(error.strerror) from None
    _, answered, answer = done.stdout.rpartition(_ANSWER)
    if done.returncode or not answered:
        complaints = done.stderr.strip().splitlines()
        raise RunnerError(complaints[-1] if complaints else f"exit status {done.returncode}")
    return answer.partition("\n")[0].split()


def _stamp(word: str) -> list[int] | None:
    """A wheel on disk is usually rebuilt under the same name, and must then be installed anew."""
    if not word.startswith("/") or not Path(word).is_file():
        return None
    status = Path(word).stat()
    return [status.st_size, status.st_mtime_ns]
