"""What the two halves of this engine tell each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from runner.core.settings import Provider


@dataclass(frozen=True)
class SessionSettings:
    """How to open an ONNX Runtime session."""

    provider: Provider
    provider_options: Mapping[str, str] = field(default_factory=dict)
    threads: int = 0
    opt_level: int = 99
    log_severity: int = 2
    input_tuning_results: str | None = None
    custom_ops: str | None = None
