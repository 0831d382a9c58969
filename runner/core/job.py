"""A job: one fully resolved point of a run."""

import hashlib
import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from runner.core.settings import (
    Check,
    Hardware,
    Measure,
    Model,
    Precision,
    Runtime,
    path_placeholder,
)
from runner.core.typed import Count, Index, NonNegative, Positive, Share, field_types, plain

# The root keys that a launcher must pass on to its program, or else the job is refused.
PASSED_ON = (
    "precision",
    "seq_len",
    "batch_size",
    "max_predictions",
    "threads",
    "replicas",
    "instances",
    "grad_accumulation",
    "steps",
    "seed",
)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The root keys of a configuration. None leaves a choice to the launcher or the model."""

    batch_size: Count | None = None
    seq_len: Count | None = None
    precision: Precision | None = None
    max_predictions: Count | None = None
    threads: Index | None = None
    replicas: Count = 1
    instances: Count = 1
    grad_accumulation: Count | None = None
    steps: Count | None = None
    seed: Index | None = None

    hardware: Hardware
    model: Model | None = None
    runtime: Runtime = field(default_factory=Runtime)
    paths: Mapping[str, str] = field(default_factory=dict)

    measure: Measure = field(default_factory=Measure)
    timeout: Positive = 3600.0
    memory_limit_gib: Positive | None = None
    oom_patterns: tuple[str, ...] = ()
    lock_timeout: NonNegative = 3600.0
    output_dir: str = "outputs"

    expect: Mapping[str, float] = field(default_factory=dict)
    tolerance: Share = 0.02
    checks: tuple[Check, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Job(Settings):
    """Settings, with the workload and launcher that use them and what planning learned."""

    workload: str
    launcher: str
    options: Mapping[str, Any] = field(default_factory=dict)
    """The `workload.*` keys."""
    launcher_options: Mapping[str, Any] = field(default_factory=dict)
    """The `launcher.*` keys, `_target_` among them."""
    variables: Mapping[str, Any] = field(default_factory=dict)
    """Keys of the user's own, which reach the launcher only by interpolation."""
    workdir: str = "."
    """Where the user ran the command: the base of their relative paths."""
    import_dirs: tuple[str, ...] = ()
    """Where a user's launcher may lie."""

    label: str | None = None
    overrides: tuple[str, ...] = ()
    """The words that plan this job again."""
    swept: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    expectation_dropped: bool = False
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What the launcher's preparation found out."""

    @property
    def python(self) -> str:
        """The interpreter for the measured code."""
        return self.runtime.python or sys.executable

    def path(self, name: str) -> str:
        """A site path. A placeholder stands in for an unset one, so that a dry run needs none."""
        return self.paths.get(name) or path_placeholder(name)

    def without_paths(self, text: str) -> str:
        """The text with a placeholder wherever a site path was interpolated."""
        for name, folder in sorted(self.paths.items(), key=lambda path: -len(path[1])):
            text = text.replace(folder, path_placeholder(name))
        return text

    def config(self) -> dict[str, Any]:
        """The job under the keys that users write."""
        return {
            **{key: plain(getattr(self, key)) for key in field_types(Settings)},
            "workload": {"name": self.workload, **self.options, **self.variables},
            "launcher": {"name": self.launcher, **self.launcher_options},
        }

    @cached_property
    def id(self) -> str:
        """A hash of the work: the same wherever its files lie, and whatever is demanded of it."""
        model = plain(self.model) or {}
        work = [
            self.hardware.name,
            self.hardware.provider,
            self.hardware.provider_options,
            self.hardware.env,
            {key: value for key, value in model.items() if value and key != "path"},
            self.runtime.packages,
            self.workload,
            self.options,
            self.launcher,
            self.launcher_options,
            {key: value for key in PASSED_ON if (value := getattr(self, key)) is not None},
        ]
        text = self.without_paths(json.dumps(work, sort_keys=True, ensure_ascii=False))
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]

    @property
    def params(self) -> dict[str, Any]:
        """What identifies this job in a table."""
        named = {
            "hardware": self.hardware.name,
            "model": self.model.name if self.model else None,
            "workload": self.workload,
            "launcher": self.launcher,
            **{key: getattr(self, key) for key in PASSED_ON},
            "instances": self.instances if self.instances > 1 else None,
        }
        known = {key: value for key, value in named.items() if value is not None}
        return known | {key: value for key, value in self.swept.items() if key not in known}
