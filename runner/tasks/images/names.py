"""A listing, as the workers hold it."""

import os

import numpy as np

from runner.tasks.images.messages import Listing


class Names:
    """Two arrays. Forked workers share those, but would each copy a list of strings."""

    def __init__(self, listing: Listing) -> None:
        self._root = os.fsencode(listing.root) + b"/"
        self._text = np.fromfile(listing.index, np.uint8)
        self._ends = np.flatnonzero(self._text == 0)

    def __len__(self) -> int:
        return len(self._ends)

    def __getitem__(self, number: int) -> bytes:
        start = self._ends[number - 1] + 1 if number else 0
        return self._root + self._text[start : self._ends[number]].tobytes()
