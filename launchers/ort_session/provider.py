"""Whether an interpreter's ONNX Runtime has a provider. One that it has may yet fail to start."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from runner.core.errors import RunnerError
from runner.core.launcher import Ask, Dependency
from runner.core.settings import Provider


@dataclass(frozen=True)
class NeedsProvider(Dependency):
    provider: Provider = "cpu"

    @property
    def title(self) -> str:
        return f"{self.provider} provider"

    def is_met_here(self) -> bool | None:
        if (spec := find_spec(self.name)) is None or spec.origin is None:
            return False
        if self.provider == "cpu":
            return True
        # ONNX Runtime ships each GPU provider as a library of its own.
        libraries = " ".join(path.name for path in Path(spec.origin).parent.glob("capi/*"))
        has_some = any(f"providers_{name}" in libraries for name in get_args(Provider))
        return None if has_some else False

    def problem(self, ask: Ask) -> str | None:
        try:
            full_names = ask(self.name, "module.get_available_providers()")
        except RunnerError as error:
            problem = f"can't import {self.name} ({error})"
            if str(error).startswith("ImportError") and self.provider == "cpu":
                problem += ', and a release before 1.19 needs "numpy<2" too'
            return problem
        names = (name.removesuffix("ExecutionProvider").lower() for name in full_names)
        offered = [name for name in names if name in get_args(Provider)]
        if self.provider in offered:
            return None
        return f"has no {self.title}, only {', '.join(offered) or 'unknown ones'}"
