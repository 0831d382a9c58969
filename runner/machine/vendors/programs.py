"""Asks a vendor's program a question. A wedged driver can hang it beyond even SIGKILL."""

import json
import re
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from runner.core.errors import RunnerError
from runner.machine import processes

# Without persistence mode, a driver takes some seconds to wake each device.
TIMEOUT_S = 30.0


def ask(argv: Sequence[str], name: str | None = None) -> str:
    """The program's output, or else RunnerError."""
    name = name or Path(argv[0]).name
    try:
        process = start(argv)
    except OSError as error:
        raise RunnerError(f"{name} can't start: {error.strerror}") from None
    return finish(process, name)


def start(argv: Sequence[str]) -> "subprocess.Popen[bytes]":
    pipe = subprocess.PIPE
    return subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)


def finish(process: "subprocess.Popen[bytes]", name: str) -> str:
    """Closes the program's input, and returns the rest of its output."""
    try:
        out, err = (text.decode(errors="replace") for text in process.communicate(b"", TIMEOUT_S))
    except subprocess.TimeoutExpired:
        raise RunnerError(f"{name} gave no answer in {TIMEOUT_S:g} s") from None
    finally:
        if process.returncode is None:
            abandon(process)
    if process.returncode:
        said = (err.strip() or out.strip()).splitlines() or [f"status {process.returncode}"]
        raise RunnerError(f"{name} failed: {said[-1].strip()[:200]}")
    return out


def abandon(process: "subprocess.Popen[bytes]") -> None:
    processes.send_signal([-process.pid], signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):
        process.communicate(timeout=1)


def ask_json(argv: Sequence[str], name: str | None = None) -> Any:
    """The JSON in a program's output, whatever warnings surround it."""
    output = ask(argv, name)
    for opening in re.finditer(r"^[\[{]", output, re.MULTILINE):
        with suppress(ValueError):
            return json.JSONDecoder().raw_decode(output, opening.start())[0]
    raise RunnerError(f"{name or Path(argv[0]).name} printed no JSON: {output.strip()[:80]!r}")
