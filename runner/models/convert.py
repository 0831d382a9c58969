"""The preparation step that makes an fp16 or int8 model, with ONNX Runtime's own converters."""

from dataclasses import replace
from importlib.metadata import distributions
from pathlib import Path

from runner.core.errors import SettingError
from runner.core.files import stamp
from runner.core.launcher import REFUSED
from runner.models.files import content_hash, read_outline
from runner.models.messages import Convert
from runner.worker.cache import Cache
from runner.worker.program import carry_out, leave_facts


def main(args: list[str]) -> int:
    return carry_out(Convert, convert, args, error_status=REFUSED)


def convert(order: Convert) -> None:
    cache = Cache(Path(order.cache))
    converter = {"fp16": _to_fp16, "int8": _to_int8}[order.precision]
    folder = cache.folder(
        order.precision,
        [order.model.sha256, _converter_release()],
        lambda folder: converter(Path(order.model.path), folder / "model.onnx"),
    )
    path = folder / "model.onnx"
    outline = read_outline(path, cache)
    if outline.precision != order.precision:
        problem = f"is {order.precision}, but nothing in this model can be converted to it"
        raise SettingError("precision", problem)
    sha256 = content_hash(path, outline, cache)
    converted = replace(
        order.model, path=str(path), stamp=stamp(path), sha256=sha256, precision=order.precision
    )
    leave_facts({"converted": converted})


def _converter_release() -> str | None:
    """ONNX Runtime's version, without importing it. Each of its builds has its own name."""
    builds = (f"onnxruntime{suffix}" for suffix in ("", "-gpu", "-rocm", "-migraphx", "-directml"))
    return next((found.version for name in builds for found in distributions(name=name)), None)


# Both converters get a loaded model, because given a path they write temporary files beside it.


def _to_fp16(source: Path, target: Path) -> None:
    from onnx.shape_inference import infer_shapes
    from onnxruntime.transformers.float16 import convert_float_to_float16

    from runner.models import storage

    # Before the weights come in, since inference can't take a model over 2 GB.
    model = infer_shapes(storage.load_graph(source))
    storage.load_weights(model, source.parent)
    converted = convert_float_to_float16(model, keep_io_types=True, disable_shape_infer=True)
    storage.save(converted, target)


def _to_int8(source: Path, target: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic

    from runner.models import storage

    model = storage.load_graph(source)
    storage.load_weights(model, source.parent)
    large = storage.is_large(model)
    quantize_dynamic(model, target, per_channel=True, use_external_data_format=large)
