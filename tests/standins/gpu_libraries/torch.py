"""PyTorch on two GPUs, as far as a timer can tell: work is queued, and done only when awaited."""

import time
from types import SimpleNamespace

_queued_s = {}


def launch(device, seconds):
    _queued_s[device] = _queued_s.get(device, 0) + seconds


def _synchronize(device):
    time.sleep(_queued_s[device])  # A KeyError stands for a context made on an unused device.
    _queued_s[device] = 0


def get_num_threads():
    return 1


def set_num_threads(count):
    pass


cuda = SimpleNamespace(
    is_initialized=lambda: bool(_queued_s), device_count=lambda: 2, synchronize=_synchronize
)
_C = SimpleNamespace(_cuda_hasPrimaryContext=lambda device: device in _queued_s)
