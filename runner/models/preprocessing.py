"""How a model wants its images, as its preprocessor_config.json says."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from runner.core.errors import RunnerError
from runner.core.settings import Model
from runner.models import folders
from runner.worker.cache import Cache

FILE = "preprocessor_config.json"
Sides = tuple[int, int]
"""A height and a width."""

_BILINEAR = 2
_FOLLOWED = ("do_resize", "do_center_crop", "do_rescale", "do_normalize", "do_convert_rgb")
_RESIZE_TO_A_SQUARE = ("deit", "beit")
_UNCROPPED_FROM = 384
"""ConvNeXt's preprocessor, which ResNet shares, squeezes the whole image into such a size."""


@dataclass(frozen=True)
class Preprocessing:
    """Resize, cut out the middle, scale and normalise. The defaults are ImageNet's."""

    size: Sides = (224, 224)
    resize: Sides | int = 256
    """Both sides, or the shorter one."""
    resample: int = _BILINEAR
    scale: float = 1 / 255
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    left_out: tuple[str, ...] = ()
    """The steps of the model's own that this lacks."""

    def to(self, size: Sides) -> "Preprocessing":
        """For a model that takes another size, with the same share of the image cut out."""
        if isinstance(self.resize, int):
            return replace(self, size=size, resize=self.resize * max(size) // max(self.size))
        height, width = (self.resize[n] * size[n] // self.size[n] for n in range(2))
        return replace(self, size=size, resize=(height, width))


def of(model: Model, cache: Cache) -> Preprocessing | None:
    config = folders.settings(model, FILE, cache)
    if not config.keys() & {"size", "crop_size"}:  # As for audio.
        return None
    try:
        return _read(config)
    except (KeyError, TypeError, ValueError) as error:
        raise RunnerError(f"the model's {FILE} is not understood, at {error}") from None


def image_size(model: Model, cache: Cache) -> Sides | None:
    """The one that the user gave a checkpoint's images, or else its preprocessor's."""
    described = model.inputs.get("pixel_values")
    match described and described.shape:
        case (_, _, int(height), int(width)):
            return height, width
    return found.size if (found := of(model, cache)) else None


def _read(config: Mapping[str, Any]) -> Preprocessing:
    kind = str(config.get("image_processor_type") or config.get("feature_extractor_type")).lower()
    asked = config.get("size") or config["crop_size"]
    crop = config.get("crop_size") if config.get("do_center_crop", True) else None
    shorter = asked.get("shortest_edge") if isinstance(asked, dict) else None
    if isinstance(asked, int) and crop and not kind.startswith(_RESIZE_TO_A_SQUARE):
        shorter = asked
    resize: Sides | int = shorter or _sides(asked)
    size = _sides(crop or shorter or asked)
    left_out = [key for key in config if key.startswith("do_") and config[key]]
    if share := config.get("crop_pct"):
        resize = int(size[0] / share) if size[0] < _UNCROPPED_FROM else size
    elif shorter and not crop:
        left_out.append("keeping each image's own shape")
    is_normalised = config.get("do_normalize", True)
    return Preprocessing(
        size,
        resize,
        int(config.get("resample", _BILINEAR)),
        float(config.get("rescale_factor", 1 / 255)) if config.get("do_rescale", True) else 1.0,
        _per_channel(config.get("image_mean", 0.5) if is_normalised else 0),
        _per_channel(config.get("image_std", 0.5) if is_normalised else 1),
        tuple(step for step in left_out if step not in _FOLLOWED),
    )


def _sides(size: Any) -> Sides:
    if isinstance(size, dict):
        size = size["height"], size["width"]
    height, width = (size, size) if isinstance(size, int) else size
    return int(height), int(width)


def _per_channel(values: Any) -> tuple[float, ...]:
    return tuple(map(float, values if isinstance(values, list) else [values]))
