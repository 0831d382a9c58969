"""Finds a folder's images, and keeps their names in a file that every process can share."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path

from runner.core.errors import RunnerError
from runner.core.launcher import REFUSED
from runner.tasks.images import made
from runner.tasks.images.messages import ListImages, Listing
from runner.worker.cache import Cache
from runner.worker.program import carry_out, leave_facts

_SUFFIXES = tuple(b".jpg .jpeg .jfif .png .gif .bmp .ppm .pgm .tif .tiff .webp".split())
_INDEX = "index"


def main(args: list[str]) -> int:
    return carry_out(ListImages, lambda order: leave_facts({"images": index(order)}), args, REFUSED)


def index(order: ListImages) -> Listing:
    cache = Cache(Path(order.cache))
    if order.folder is None:
        root = made.folder(cache, min(order.samples or made.MOST, made.MOST))
        names: Iterable[bytes] = islice(cycle(walk(root)), order.samples or made.MOST)
    else:
        root = Path(order.folder)
        root = root / "train" if (root / "train").is_dir() else root
        names = walk(root)
    digest, count = hashlib.sha256(), 0
    with tempfile.NamedTemporaryFile() as file:
        for name in names:
            file.write(name + b"\0")
            digest.update(name + b"\0")
            count += 1
        if not count:
            raise RunnerError(
                f"{root} holds no images. Set paths.imagenet to a folder with JPEG files in or "
                "under it, or leave it out to use made-up ones."
            )
        file.flush()
        sha256 = digest.hexdigest()
        folder = cache.folder(
            "listings", sha256, lambda new: shutil.copyfile(file.name, new / _INDEX)
        )
    if order.samples and order.samples > count:
        problem = f"workload.samples={order.samples} is more than the {count} images in {root}"
        raise RunnerError(f"{problem}. Lower it, or leave it out.")
    return Listing(str(root), str(folder / _INDEX), count, sha256, made=order.folder is None)


def walk(root: Path) -> Iterator[bytes]:
    """The images' paths under `root`, in a fixed order. A folder counts once, however linked."""
    top, pending, visited = os.fsencode(root), [b""], set()
    while pending:
        prefix = pending.pop()
        folder, files, folders = top + b"/" + prefix, [], []
        try:
            status = os.stat(folder)  # noqa: PTH116
            if (status.st_dev, status.st_ino) in visited:
                continue
            visited.add((status.st_dev, status.st_ino))
            with os.scandir(folder) as entries:
                for entry in entries:
                    if (kind := _kind(entry)) == "folder":
                        folders.append(prefix + entry.name + b"/")
                    elif kind == "image":
                        files.append(prefix + entry.name)
        except OSError as error:
            raise RunnerError(f"{os.fsdecode(folder)} can't be listed: {error.strerror}") from None
        yield from sorted(files)
        pending += sorted(folders, reverse=True)


def _kind(entry: os.DirEntry[bytes]) -> str | None:
    if entry.name.startswith(b".") or entry.name in (b"__MACOSX", b"lost+found"):
        return None
    # A broken link may have led to images, so it is listed, and will be named as unreadable.
    if entry.is_symlink() and not os.path.exists(entry.path):  # noqa: PTH110
        return "image"
    if entry.is_dir():
        return "folder"
    return "image" if entry.name.lower().endswith(_SUFFIXES) and entry.is_file() else None
