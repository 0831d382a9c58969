"""A user's paths, for programs that run in another folder."""

from typing import TypeVar

from runner.core.files import user_path
from runner.core.job import Job

Given = TypeVar("Given", str, str | None)


def absolute(job: Job, path: Given) -> Given:
    """A placeholder, for the attempt's folder or an unset site path, stays as it is."""
    if not path or path.startswith("<"):
        return path
    return str(job.workdir / user_path(path))


def program(job: Job, name: str) -> str:
    """A bare name is left to PATH."""
    return absolute(job, name) if "/" in name else name
