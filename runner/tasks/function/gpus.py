"""Waits for whichever GPU a function used, through the libraries that it has itself imported."""

import sys
from typing import Any


class Gpus:
    """Never starts a GPU that the function left alone."""

    def __init__(self) -> None:
        self.used_through: set[str] = set()
        """The libraries in which the function has used one."""

    def wait(self, result: object) -> None:
        """Runs on the clock, so where there is no GPU it is only a few look-ups."""
        modules = sys.modules
        if (torch := modules.get("torch")) and torch.cuda.is_initialized():
            self.used_through.add("torch")
            # Synchronising a device that has no context would make one.
            for device in range(torch.cuda.device_count()):
                if torch._C._cuda_hasPrimaryContext(device):
                    torch.cuda.synchronize(device)
        if (cupy := modules.get("cupy")) and _has_context(cupy):
            self.used_through.add("cupy")
            cupy.cuda.runtime.deviceSynchronize()
        if jax := modules.get("jax"):
            # It returns early on a CPU too, and can wait only for arrays that it is given.
            arrays = jax.tree_util.tree_leaves(jax.block_until_ready(result))
            if any(hasattr(each, "devices") for each in arrays) and jax.default_backend() != "cpu":
                self.used_through.add("jax")


def _has_context(cupy: Any) -> bool:
    try:
        return bool(cupy.cuda.driver.ctxGetCurrent())
    except RuntimeError:  # The driver was never initialised, or there is none.
        return False
