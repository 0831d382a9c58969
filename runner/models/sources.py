"""Where a model's file comes from: the user's disk, the hub, or our own builder."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Literal

from runner.core.errors import RunnerError, SettingError, suggest
from runner.core.files import write_text
from runner.core.settings import Model
from runner.models import hub, pretrained
from runner.models.files import read_outline
from runner.models.messages import Checkpoint
from runner.worker.cache import Cache

_USUAL_NAMES = ("model.onnx", "onnx/model.onnx")


def locate(
    model: Model, cache: Cache, head: Literal["squad"] | None = None
) -> tuple[Path, tuple[str, ...]]:
    """The model's own ONNX file if it has one, or else one that we build; and notes on it."""
    exported = None
    if model.path:
        exported = _on_disk(Path(model.path), model.file)
    elif model.hub:
        exported = _from_hub(model.hub, model.file, model.revision, cache)
    if exported:
        return exported, ("an ONNX file runs as it is: no span head was added",) if head else ()
    checkpoint = pretrained.checkpoint(model, cache)
    notes = checkpoint.notes
    if head and checkpoint.weights and not pretrained.holds(checkpoint, "qa_outputs."):
        notes += ("not in the checkpoint, so seeded: qa_outputs",)
    return _built(checkpoint, head, cache), notes


def _on_disk(path: Path, file: str | None) -> Path | None:
    if path.is_dir():
        if file and (path / file).is_file():
            return path / file
        files = [found.relative_to(path).as_posix() for found in path.rglob("*.onnx")]
        if not (files or file) and (path / pretrained.CONFIG).is_file():
            return None
        return path / _choose(sorted(files), file, str(path))
    pretrained.require_on_disk(path)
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


def _from_hub(repo: str, file: str | None, revision: str | None, cache: Cache) -> Path | None:
    def fill(folder: Path) -> None:
        try:
            files = hub.list_files(repo, revision)
        except RunnerError:
            if file is None:
                raise
            files = [file]  # Offline, the hub's own cache may still have it.
        if pretrained.CONFIG in files and not (file or any(f.endswith(".onnx") for f in files)):
            return
        main = _choose(files, file, repo)
        for name in read_outline(
            hub.fetch(repo, revision, main, folder / "files"), cache
        ).data_files:
            hub.fetch(repo, revision, str(PurePosixPath(main).parent / name), folder / "files")
        write_text(folder / "main", main)

    folder = cache.folder("hub", [repo, file, revision], fill)
    if not (folder / "main").exists():
        return None
    return folder / "files" / (folder / "main").read_text(encoding="utf-8")


def _built(checkpoint: Checkpoint, head: Literal["squad"] | None, cache: Cache) -> Path:
    def fill(folder: Path) -> None:
        import numpy as np

        from runner.models import bert, storage

        weights = np.load(checkpoint.weights) if checkpoint.weights else None
        storage.save(bert.build(checkpoint.size, head=head, weights=weights), folder / "model.onnx")

    return cache.folder("built", [checkpoint.size, checkpoint.sha256, head], fill) / "model.onnx"
