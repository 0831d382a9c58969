"""Scratch git repositories."""

import subprocess
from pathlib import Path

_SETTINGS = ("user.name=test", "user.email=test@example.com", "protocol.file.allow=always")


def git(*words, folder="."):
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    return subprocess.check_output(["git", "-C", folder, *settings, *words], text=True).strip()


def commit(files, folder="."):
    """Writes the files, and returns the new commit's hash. The first call makes the repository."""
    Path(folder).mkdir(exist_ok=True)
    if not Path(folder, ".git").exists():
        git("init", "--quiet", "--initial-branch=main", folder=folder)
        files = {".gitignore": "outputs\n", **files}
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
    git("add", "--all", folder=folder)
    git("commit", "--quiet", "--allow-empty", "--message", "A change", folder=folder)
    return git("rev-parse", "HEAD", folder=folder)


RATE = r"""
launcher: command
command: [sh, rate.sh]
metrics:
  throughput: {pattern: 'rate (\d+)', better: higher}
"""
"""A workload whose figure is whatever its script prints, so that no verdict hangs on a clock."""


def rate(value):
    return {"conf/workload/rate.yaml": RATE, "rate.sh": f"echo rate {value}\n"}
