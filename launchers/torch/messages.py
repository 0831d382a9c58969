"""What the two halves of this engine tell each other."""

from dataclasses import dataclass

from runner.models.messages import Obtain, SavedModel


@dataclass(frozen=True)
class Describe:
    """The order to say what a saved model takes, as the fact `source`."""

    saved: SavedModel
    asked: Obtain
