"""What preparation has found out about a job, and whether its model can do the job."""

from dataclasses import dataclass

from runner.core.errors import SettingError
from runner.core.inference import Evidence, ModelFile
from runner.core.job import Job
from runner.core.typed import parse

from .options import InferOptions


@dataclass(frozen=True)
class Prepared:
    """The typed view of `job.facts`: one field for each preparation step."""

    source: ModelFile
    converted: ModelFile | None = None
    evidence: Evidence | None = None

    @classmethod
    def of(cls, job: Job) -> "Prepared | None":
        steps = {key: job.facts[key] for key in cls.__annotations__ if key in job.facts}
        return parse(cls, steps) if steps else None

    @property
    def model(self) -> ModelFile:
        """The one that is measured."""
        return self.converted or self.source


def require_fit(job: Job, options: InferOptions, model: ModelFile) -> None:
    """Refuses in a sentence what would otherwise fail in a kernel, or be ignored."""
    for key, fixed in model.fixed.items():
        if (wanted := getattr(job, key)) not in (None, fixed.size):
            problem = (
                f"is {wanted}, but axis {fixed.axis} of {fixed.input} is fixed at {fixed.size}"
            )
            raise SettingError(key, problem, "Leave it unset, or make that axis dynamic.")
    if job.seq_len and not model.has_sequence:
        problem = f"is {job.seq_len}, but no input of the model has a sequence axis"
        raise SettingError("seq_len", problem, "Leave it unset, or use it in model.inputs.")
    if job.seq_len and model.max_seq_len and job.seq_len > model.max_seq_len:
        problem = f"is {job.seq_len}, but the model has only {model.max_seq_len} positions"
        raise SettingError("seq_len", problem)
    if options.average_seq_len and not model.has_mask:
        problem = "is set, but the model takes no mask that could mark the padding"
        cure = "Leave it unset, or name the mask with workload.input_mask_name."
        raise SettingError("workload.average_seq_len", problem, cure)
    if model.precision != "fp32" and job.precision not in (None, model.precision):
        problem = f"is {job.precision}, but the model is already {model.precision}"
        raise SettingError("precision", problem, "Leave it unset, or give the fp32 model.")
    options.batches(job)  # The average may not fit a seq_len that the model has just supplied.
