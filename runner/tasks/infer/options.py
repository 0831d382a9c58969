"""The `workload.*` keys of inference."""

from dataclasses import dataclass
from typing import Literal

from runner.core.errors import SettingError
from runner.core.job import Job
from runner.core.typed import Count, NonNegative, Positive, parse
from runner.models.messages import Batches, InputHints, MaskType
from runner.tasks.commands import seed_of


@dataclass(frozen=True)
class InferOptions:
    task: Literal["infer"] = "infer"
    head: Literal["squad"] | None = None
    samples: Count = 10
    average_seq_len: Count | None = None
    random_seq_len: bool = False
    mask_type: MaskType | None = None
    input_ids_name: str | None = None
    segment_ids_name: str | None = None
    input_mask_name: str | None = None
    max_output_error: Positive | None = None
    max_warmup_seconds: NonNegative = 10.0

    def __post_init__(self) -> None:
        if self.random_seq_len and self.average_seq_len is None:
            cure = "Set workload.average_seq_len below seq_len."
            raise SettingError("random_seq_len", "has no average to draw lengths around", cure)

    @property
    def hints(self) -> InputHints:
        return InputHints(
            self.input_ids_name, self.segment_ids_name, self.input_mask_name, self.mask_type
        )

    def batches(self, job: Job) -> Batches:
        if self.average_seq_len and job.seq_len and self.average_seq_len > job.seq_len:
            problem = f"is {self.average_seq_len}, more than seq_len={job.seq_len}"
            raise SettingError("workload.average_seq_len", problem, "Lower it, or raise seq_len.")
        return Batches(
            job.batch_size,
            job.seq_len,
            self.samples,
            seed_of(job),
            self.average_seq_len,
            self.random_seq_len,
        )


def options_of(job: Job) -> InferOptions:
    return parse(InferOptions, job.options, "workload")
