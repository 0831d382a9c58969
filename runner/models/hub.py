"""Files from the Hugging Face hub."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from runner.core.errors import RunnerError


def list_files(repo: str, revision: str | None) -> list[str]:
    from huggingface_hub import list_repo_files

    with _hub_errors(repo):
        return list_repo_files(repo, revision=revision)


def fetch(repo: str, revision: str | None, name: str, folder: Path) -> Path:
    from huggingface_hub import hf_hub_download

    with _hub_errors(f"{name} of {repo}"):
        downloaded = hf_hub_download(repo, name, revision=revision)
    # A copy, as the hub's cache holds links, which ONNX Runtime may refuse for weights.
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copyfile(downloaded, folder / name))


@contextmanager
def _hub_errors(what: str) -> Iterator[None]:
    """The hub's client raises the errors of whichever HTTP library its release uses."""
    try:
        yield
    except Exception as error:
        cause = (
            str(error)
            .strip()
            .partition("\n")[0]
            .partition(". ")[0]
            .rstrip(".")
            .removesuffix(": None")
        )
        cure = "Check the name and the network, or give the model's path."
        raise RunnerError(f"can't fetch {what} from the hub: {cause}. {cure}") from error
