"""The preparation step that gets a model as a folder which `transformers` can load."""

from pathlib import Path
from typing import Literal

from runner.core.errors import RunnerError, SettingError
from runner.core.files import write_json
from runner.core.launcher import REFUSED
from runner.core.settings import Model
from runner.models import pretrained
from runner.models.files import refuse_lfs_pointer
from runner.models.messages import Dimensions, Obtain, SavedModel
from runner.worker.cache import Cache
from runner.worker.program import carry_out, leave_facts

# The second is pickled, so it is fetched only for want of the first.
_FORMATS = (
    ("model.safetensors", "model-*-of-*.safetensors", "model.safetensors.index.json"),
    ("pytorch_model.bin", "pytorch_model-*-of-*.bin", "pytorch_model.bin.index.json"),
)


def main(args: list[str]) -> int:
    return carry_out(Obtain, obtain, args, error_status=REFUSED)


def obtain(order: Obtain) -> None:
    try:
        leave_facts({"checkpoint": saved(order.model, Cache(Path(order.cache)), order.head)})
    except OSError as error:
        raise RunnerError(f"can't get the model: {error}") from error


def saved(model: Model, cache: Cache, head: Literal["squad"] | None) -> SavedModel:
    if not (model.path or model.hub):
        return _seeded(Dimensions.of(model), head, cache)
    if model.path:
        pretrained.require_on_disk(Path(model.path))
    if model.file or (model.path and Path(model.path).is_file()):
        cure = (
            "Give the folder or hub id of a transformers checkpoint, or use launcher=ort_session."
        )
        raise SettingError(
            "model", f"is the file {model.file or model.path}, not a checkpoint", cure
        )
    for patterns in _FORMATS:
        files = pretrained.find(model, (*patterns, pretrained.CONFIG), cache)
        if files[1:] and files[-1].name == pretrained.CONFIG:
            for file in files:
                refuse_lfs_pointer(file)
            return SavedModel(str(files[0]), cache.joint_sha256(files))
    if pretrained.has_onnx(model) or not pretrained.find(model, [pretrained.CONFIG], cache):
        raise RunnerError(
            f"{model.path or model.hub} has no {pretrained.CONFIG} with PyTorch weights beside it. "
            "Name the checkpoint itself, or for an ONNX file use launcher=ort_session."
        )
    unweighted = pretrained.checkpoint(model, cache)
    return _seeded(unweighted.size, head, cache, unweighted.notes)


def _seeded(
    size: Dimensions, head: Literal["squad"] | None, cache: Cache, notes: tuple[str, ...] = ()
) -> SavedModel:
    """With the very weights of the ONNX graph that we build at that size."""

    def fill(folder: Path) -> None:
        from safetensors.numpy import save_file

        from runner.models import bert

        save_file(bert.checkpoint(size, head), folder / _FORMATS[0][0], {"format": "pt"})
        write_json(folder / pretrained.CONFIG, pretrained.config_of(size))

    weights = cache.folder("saved", [size, head], fill) / _FORMATS[0][0]
    return SavedModel(
        str(weights), cache.joint_sha256([weights, weights.with_name(pretrained.CONFIG)]), notes
    )
