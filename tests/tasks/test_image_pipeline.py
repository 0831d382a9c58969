import os
import random
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from runner.tasks.images import listing, made
from runner.tasks.images.messages import SHAPE, ListImages, Listing, Load, Transform
from runner.tasks.images.names import Names
from runner.tasks.images.pipeline import Files, crop_box, fill
from runner.tasks.images.worker import open_loader

BYTES = Transform(normalise=False, dtype="uint8", reduced_decode=False, seed=3)


def listed(folder="images"):
    return listing.index(ListImages(str(Path(folder).absolute()), None, "cache"))


def pixels(found, transform=BYTES, epoch=0):
    rows = np.zeros((found.count, *SHAPE), transform.dtype)
    fill(rows, Files(Names(found), transform), range(found.count), epoch)
    return rows


def noise(count, size=(60, 40)):
    Path("images").mkdir()
    for n in range(count):
        data = np.random.default_rng(n).integers(0, 256, (*size, 3), np.uint8)
        Image.fromarray(data).save(f"images/{n:02d}.jpg")
    return listed()


@pytest.mark.parametrize(
    ("normalise", "expected"),
    [(False, [1, 0.4, 0]), (True, [0.515 / 0.229, -0.056 / 0.224, -0.406 / 0.225])],
)
def test_channels_come_first_and_are_normalised_as_for_imagenet(normalise, expected):
    Path("images").mkdir()
    Image.new("RGB", (300, 200), (255, 102, 0)).save("images/orange.png")
    (row,) = pixels(listed(), Transform(normalise, "float16", False, 3))
    assert np.allclose(row, np.array(expected)[:, None, None], atol=2e-3)


def test_crops_and_flips_follow_the_seed_and_differ_between_passes():
    found = noise(2)
    assert (pixels(found) == pixels(found)).all()
    assert (pixels(found) != pixels(found, epoch=1)).any(axis=(1, 2, 3)).all()


def test_half_the_images_are_flipped():
    Path("images").mkdir()
    Image.linear_gradient("L").rotate(90).save("images/ramp.png")
    found = listed()
    rows = [pixels(found, epoch=epoch)[0, 0, 0] for epoch in range(200)]
    assert 80 < sum(row[0] > row[-1] for row in rows) < 120


@given(st.integers(1, 5000), st.integers(1, 5000), st.integers())
def test_a_crop_is_never_empty_or_outside_its_image(width, height, seed):
    left, top, right, bottom = crop_box(width, height, random.Random(seed))
    assert 0 <= left < right <= width
    assert 0 <= top < bottom <= height


def test_a_reduced_decode_keeps_the_crop_and_changes_pixels_a_little():
    Path("images").mkdir()
    Image.effect_mandelbrot((2400, 1800), (-2, -1, 1, 1), 30).save("images/large.jpg")
    exact, reduced = (pixels(listed(), Transform(False, "uint8", on, 3)) for on in (False, True))
    assert 0 < np.abs(exact.astype(int) - reduced).mean() < 2


@pytest.mark.parametrize(
    "keys",
    [
        {"workers": 0, "prefetch": False},
        {"workers": 2, "prefetch": False},
        {"workers": 3, "prefetch": True},
    ],
)
@pytest.mark.filterwarnings("ignore:.*fork")
def test_every_loader_gives_the_same_batches_in_order_without_the_unreadable(keys):
    found = noise(23)
    Path("images/07.jpg").write_bytes(b"")
    sizes = {"batch_size": 5, "rebatch_size": 2, "passes": 2, "instances": 1, "samples": None}
    keys = {"loader": "builtin", **keys, **sizes}
    loader = open_loader(Load(generated=False, listing=found, transform=BYTES, **keys))
    batches = [np.asarray(images).copy() for images, _ in loader.batches(range(23), 0)]
    loader.close()
    assert [len(batch) for batch in batches] == [5, 4, 5, 5, 3]
    assert (np.concatenate(batches) == np.delete(pixels(found), 7, axis=0)).all()


def test_a_damaged_file_costs_its_time_too():
    found = noise(1)
    Path("images/00.jpg").write_bytes(b"")
    tally = fill(np.empty((1, *SHAPE), np.uint8), Files(Names(found), BYTES), [0], 0)
    assert (list(tally.faults), tally.stage_s["decode"] > 0) == ([0], True)


def test_imagenets_names_take_little_more_memory_than_their_letters():
    count, name = 1_300_000, b"n01440764/n01440764_10026.JPEG\0"
    Path("index").write_bytes(name * count)
    tracemalloc.start()
    names = Names(Listing("/data", "index", count, "", made=False))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (len(names), names[count - 1]) == (count, b"/data/" + name[:-1])
    assert held < 1.3 * count * len(name)


def test_made_files_are_about_as_large_as_imagenets():
    found = listing.index(ListImages(None, 64, "cache"))
    sizes = [file.stat().st_size for file in Path(found.root).rglob("*.JPEG")]
    assert len(sizes) == 64 < made.MOST
    assert 90_000 < np.mean(sizes) < 130_000


def test_pytorchs_loader_gives_those_batches_too(engines_python):
    keys = {"workers": 2, "prefetch": True, "loader": "torch"}
    test = "test_every_loader_gives_the_same_batches_in_order_without_the_unreadable"
    code = f"from tests.tasks.test_image_pipeline import {test}; {test}({keys})"
    root = str(Path(__file__).parents[2])
    subprocess.run([engines_python, "-c", code], env=os.environ | {"PYTHONPATH": root}, check=True)
