"""Where a model's file comes from: the user's disk, the hub, or our own builder."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from runner.core.errors import RunnerError, SettingError, suggest
from runner.core.files import write_text
from runner.core.settings import Model
from runner.core.training import Dimensions
from runner.workloads.models.cache import Cache
from runner.workloads.models.outline import read_outline

_USUAL_NAMES = ("model.onnx", "onnx/model.onnx")


def locate(model: Model, cache: Cache) -> Path:
    if model.path:
        return _on_disk(Path(model.path), model.file)
    if model.hub:
        return _from_hub(model.hub, model.file, model.revision, cache)
    return _built(model, cache)


def _on_disk(path: Path, file: str | None) -> Path:
    if path.is_dir():
        if file and (path / file).is_file():
            return path / file
        files = [found.relative_to(path).as_posix() for found in path.rglob("*.onnx")]
        return path / _choose(sorted(files), file, str(path))
    if not path.exists():
        raise RunnerError(f"the model {path} does not exist")
    if file:
        raise SettingError("model.file", f"chooses within a folder, but {path} is a file")
    return path


def _choose(files: Sequence[str], wanted: str | None, place: str) -> str:
    """The wanted file, or else the evident main model."""
    models = [name for name in files if name.endswith(".onnx")]
    if wanted:
        if wanted in files:
            return wanted
        raise SettingError("model.file", f"is {wanted}, not in {place}", suggest(wanted, models))
    if not models:
        raise RunnerError(f"{place} holds no .onnx file. Export the model to ONNX first.")
    if len(models) == 1:
        return models[0]
    if usual := [name for name in _USUAL_NAMES if name in models]:
        return usual[0]
    raise RunnerError(f"{place} holds several models. Set model.file to one: {', '.join(models)}.")


def _from_hub(repo: str, file: str | None, revision: str | None, cache: Cache) -> Path:
    def fill(folder: Path) -> None:
        from huggingface_hub import hf_hub_download, list_repo_files

        def fetch(name: str) -> Path:
            with _hub_errors(f"{name} of {repo}"):
                downloaded = hf_hub_download(repo, name, revision=revision)
            # A copy, as the hub's cache holds links, which ONNX Runtime may refuse for weights.
            (folder / "files" / name).parent.mkdir(parents=True, exist_ok=True)
            return Path(shutil.copyfile(downloaded, folder / "files" / name))

        try:
            with _hub_errors(repo):
                files = list_repo_files(repo, revision=revision)
        except RunnerError:
            if file is None:
                raise
            files = [file]  # Offline, the hub's own cache may still have it.
        main = _choose(files, file, repo)
        for name in read_outline(fetch(main), cache).data_files:
            fetch(str(PurePosixPath(main).parent / name))
        write_text(folder / "main", main)

    folder = cache.folder("hub", [repo, file, revision], fill)
    return folder / "files" / (folder / "main").read_text(encoding="utf-8")


@contextmanager
def _hub_errors(what: str) -> Iterator[None]:
    """The hub's client raises the errors of whichever HTTP library its release uses."""
    try:
        yield
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        cure = "Check the name and the network, or give the model's path."
        raise RunnerError(f"can't fetch {what} from the hub: {cause}. {cure}") from error


def _built(model: Model, cache: Cache) -> Path:
    def fill(folder: Path) -> None:
        from runner.workloads.models import bert, storage

        storage.save(bert.build(Dimensions.of(model)), folder / "model.onnx")

    key = [model.layers, model.hidden, model.heads, model.intermediate, model.vocab]
    return cache.folder("built", [*key, model.positions], fill) / "model.onnx"
