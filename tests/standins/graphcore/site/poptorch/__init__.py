"""As much of PopTorch as a launcher may look at."""

__version__ = "3.4.0+standin"
