"""The least that a runner does for `ort_session`: prepare, start the worker, read its report."""

import json
import os
import re
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from launchers.ort_session import OrtSession
from runner.core.channel import CHANNEL_VARIABLE, Channel
from runner.core.errors import RunnerError
from runner.core.job import Job
from runner.core.launcher import FACTS_FILE, REFUSED, Command
from runner.core.measurement import Measurement
from runner.core.typed import parse

TINY = {"name": "tiny", "layers": 2, "hidden": 32, "heads": 4, "vocab": 64, "positions": 48}
CPU = {"name": "cpu", "vendor": "cpu", "provider": "cpu"}


class JobFailed(Exception):
    """A command failed, where a RunnerError would mean that the job was refused."""


def job(model: Path | dict | None = TINY, *, inputs=None, **settings) -> Job:
    if isinstance(model, Path):
        model = {"name": model.name, "path": str(model), "inputs": inputs or {}}
    defaults = {"hardware": CPU, "threads": 1, "measure": {"iterations": 12}}
    names = {"workload": "bert_infer", "launcher": "ort_session"}
    return parse(Job, {"model": model, **names, **defaults, **settings})


def launcher(job: Job) -> OrtSession:
    return parse(OrtSession, job.launcher_options)


class Bench:
    def __init__(self, root: Path) -> None:
        self.root, self.cache = root, root / "cache"
        self.prepared: dict[str, dict] = {}
        self.folder = root
        """That of the latest command."""

    def prepare(self, job: Job) -> Job:
        seen = set()
        while fresh := [c for c in launcher(job).prepare(job, self.cache) if repr(c) not in seen]:
            for command in fresh:
                seen.add(repr(command))
                facts = self._facts(job, command)
                keys = facts.keys() & {"batch_size", "seq_len", "precision"}
                filled = {key: facts[key] for key in keys if getattr(job, key) is None}
                job = replace(job, facts={**job.facts, **facts}, **filled)
        return job

    def measure(self, job: Job) -> Measurement:
        job = self.prepare(job)
        with self.worker(job) as (_, channel, command):
            if channel.receive():
                channel.send(run=command.budget.calls, seconds=command.budget.seconds)
                if channel.receive():
                    channel.send(stop=True)
        return launcher(job).read(job, self.folder)

    @contextmanager
    def worker(self, job: Job) -> Iterator[tuple[subprocess.Popen, Channel, Command]]:
        command = launcher(job).command(job, self.new_folder())
        with tempfile.TemporaryDirectory() as short, socket.socket(socket.AF_UNIX) as server:
            server.bind(path := f"{short}/channel")
            server.listen()
            server.settimeout(60)
            process = self.start(job, command, {CHANNEL_VARIABLE: path})
            with server.accept()[0] as connection:
                yield process, Channel(connection), command
        self.finish(process, command)

    def new_folder(self) -> Path:
        self.folder = Path(tempfile.mkdtemp(dir=self.root))
        return self.folder

    def start(self, job: Job, command: Command, env=None) -> subprocess.Popen:
        for name, text in command.files.items():
            (self.folder / name).write_text(text)
        env = {**os.environ, **job.hardware.env, **(env or {})}
        with (self.folder / "log").open("w") as log:
            return subprocess.Popen(command.argv, cwd=self.folder, env=env, stdout=log, stderr=log)

    def finish(self, process: subprocess.Popen, command: Command) -> None:
        if status := process.wait():
            reason = re.match(command.reason_pattern, self.log.splitlines()[-1])
            raise (RunnerError if status == REFUSED else JobFailed)(reason[1] if reason else status)

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text()

    def _facts(self, job: Job, command: Command) -> dict:
        if repr(command) not in self.prepared:
            folder = self.new_folder()
            self.finish(self.start(job, command), command)
            self.prepared[repr(command)] = json.loads((folder / FACTS_FILE).read_text())
        return self.prepared[repr(command)]
