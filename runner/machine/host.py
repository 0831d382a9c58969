"""The machine that the runner is on: its cores, and what a run records about it."""

import os
import platform
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

_PROC = Path("/proc")


def usable_cores() -> int:
    """The logical cores that this process can keep busy, given its affinity and CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # A quota rounds down: one thread too many gets them all throttled.
    quotas = [int(quota) for group in _cpu_cgroups() if (quota := _quota(group))]
    return max(1, min([cores or 1, *quotas]))


def physical_cores() -> int:
    """The usable cores, counting the hardware threads of one core once."""
    try:
        topology = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
        cores = len({Path(topology.format(cpu)).read_text() for cpu in os.sched_getaffinity(0)})
    except (AttributeError, OSError):
        import psutil

        cores = psutil.cpu_count(logical=False) or usable_cores()
    return min(cores, usable_cores())


def describe() -> dict[str, Any]:
    """What a reader of the results needs to know. Never the environment, which holds secrets."""
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {
        "hostname": platform.node(),
        "os": f"{platform.system()} {platform.release()} {platform.machine()}",
        "cpu": processor(),
        "cores": os.cpu_count(),
        "usable_cores": usable_cores(),
        "memory_gib": round(memory_bytes / 2**30, 1),
        "python": platform.python_version(),
    }


def git_commit(folder: Path | str) -> str | None:
    """The commit checked out in `folder`, with `-dirty` added if a tracked file has changed."""
    status = _ask(
        *("git", "--no-optional-locks", "-C", str(folder)),
        *("status", "--porcelain=v2", "--branch", "--untracked-files=no"),
    ).splitlines()
    commit = next((line.split()[-1] for line in status if line.startswith("# branch.oid")), None)
    if commit in (None, "(initial)"):
        return None
    return commit if all(line.startswith("#") for line in status) else f"{commit}-dirty"


def _cpu_cgroups() -> Iterator[Path]:
    """The folders of this process's cgroups and of their ancestors, whose quotas bind it too."""
    groups = {}
    for line in _read(_PROC / "self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = Path(group)
    for line in _read(_PROC / "self/mountinfo").splitlines():
        mount, _, filesystem = line.partition(" - ")
        if own := groups.get(filesystem.split()[0]):
            root, point = mount.split()[3:5]
            # A container sees only its own part of the hierarchy.
            inner = own.relative_to(root) if own.is_relative_to(root) else Path()
            yield from (point / level for level in (inner, *inner.parents))


def _quota(group: Path) -> float | None:
    """A cgroup's CPU quota, in cores."""
    v1_files = ("cpu.cfs_quota_us", "cpu.cfs_period_us")
    words = _read(group / "cpu.max").split() or [_read(group / name).strip() for name in v1_files]
    # "max" and "-1" both mean that there is none.
    return int(words[0]) / int(words[1]) if words[0].isdigit() else None


def processor() -> str:
    for line in _read(_PROC / "cpuinfo").splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return _ask("sysctl", "-n", "machdep.cpu.brand_string").strip() or platform.machine()


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace")
    return ""


def _ask(*argv: str) -> str:
    """A program's output, or nothing if it is missing, fails or hangs."""
    with suppress(OSError, subprocess.SubprocessError):
        quiet = subprocess.DEVNULL
        return os.fsdecode(subprocess.check_output(argv, stdin=quiet, stderr=quiet, timeout=10))
    return ""
