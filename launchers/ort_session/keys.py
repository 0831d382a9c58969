"""The `launcher.*` keys, and the session that they ask for."""

from dataclasses import dataclass, fields
from typing import Annotated, Literal

from runner.core.errors import SettingError
from runner.core.inference import SessionSettings
from runner.core.job import Job
from runner.core.launcher import Need
from runner.core.typed import Bounds

from ..mpi import Mpi
from ..paths import absolute

MPI_KEYS = tuple(key.name for key in fields(Mpi))


@dataclass(frozen=True)
class Keys(Mpi):
    opt_level: Literal[0, 1, 2, 99] = 99
    io_binding: bool = False
    input_tuning_results: str | None = None
    output_tuning_results: str | None = None
    log_severity: Annotated[int, Bounds(0, 4)] = 2
    verbose: bool = False
    profile: bool = False

    def refuse(self, names: tuple[str, ...], job: Job) -> None:
        """For the keys that a task has no use for."""
        for name in names:
            if getattr(self, name) != getattr(Keys, name):
                problem = f"has no effect on workload={job.workload}"
                raise SettingError(f"launcher.{name}", problem, "Leave it out.")

    def session_needs(self, job: Job, devices: int = 1) -> list[Need]:
        tuning = absolute(job, self.input_tuning_results)
        files = [Need("file", tuning, "launcher.input_tuning_results")] if tuning else []
        provider = self.session(job).provider
        return [
            Need("devices", provider, count=0 if provider == "cpu" else devices),
            Need("provider", provider),
            *files,
        ]

    def session(self, job: Job) -> SessionSettings:
        provider = job.hardware.provider
        if provider is None:
            problem = f"is not set for {job.hardware.name}, so ONNX Runtime can't use it"
            raise SettingError("hardware.provider", problem, "Set it, or choose another launcher.")
        if provider == "cpu" and job.hardware.provider_options:
            raise SettingError("hardware.provider_options", "has no effect on the cpu provider")
        provider_options = dict(job.hardware.provider_options)
        if provider == "tensorrt" and job.precision == "fp16":
            # Without this, TensorRT builds an fp32 engine even from an fp16 model.
            provider_options.setdefault("trt_fp16_enable", "True")
        return SessionSettings(
            provider,
            provider_options,
            threads=job.threads or 0,
            opt_level=self.opt_level,
            log_severity=self.log_severity,
            input_tuning_results=absolute(job, self.input_tuning_results),
        )
