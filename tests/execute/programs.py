"""Small real programs for the supervisor to run, and ways to watch them."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from textwrap import dedent
from typing import Any

import psutil

from runner.core.launcher import Command
from runner.execute.supervisor import Limits

AMPLE = Limits(timeout_s=120)

# Leaves a child, a child in its own session, and a daemon, and lists all four pids in `pids`.
FAMILY = """
import os, time
reader, writer = os.pipe()

def linger():
    os.write(writer, b"%9d\\n" % os.getpid())
    time.sleep(120)
    os._exit(0)

if not os.fork():
    linger()
if not os.fork():
    os.setsid()
    linger()
if not (middle := os.fork()):
    os.setsid()
    os._exit(0) if os.fork() else linger()
os.waitpid(middle, 0)
with open("partial", "wb") as file:
    file.write(b"".join(os.read(reader, 10) for _ in range(3)) + b"%d" % os.getpid())
os.rename("partial", "pids")
"""
LINGERING_FAMILY = FAMILY + "time.sleep(120)"


def python(source: str, **fields: Any) -> Command:
    return Command((sys.executable, "-c", dedent(source)), **fields)


def shell(script: str, **fields: Any) -> Command:
    return Command(("sh", "-c", script), **fields)


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def family_in(folder: Path) -> list[int]:
    wait_for((folder / "pids").exists)
    return [int(pid) for pid in (folder / "pids").read_text().split()]


def survivors(pids: list[int]) -> list[int]:
    alive = []
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                alive.append(pid)
    return alive
