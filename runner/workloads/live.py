"""The worker's side of `core.channel`, and the timing loops of any workload."""

import atexit
import math
import os
import statistics
import time
from collections.abc import Callable

from runner.core.channel import CHANNEL_VARIABLE, Channel
from runner.core.errors import RunnerError
from runner.core.inference import DEFAULT_BUDGET
from runner.core.launcher import Budget

Call = Callable[[], float]
"""Does one unit of work, and returns the seconds that count."""

_WINDOW = Budget(calls=1, seconds=0.025)
_STILL_FALLING = 0.97


def connect() -> Channel | None:
    """The line to the runner, or None when the command was started by hand."""
    if not (path := os.environ.get(CHANNEL_VARIABLE)):
        return None
    atexit.register((channel := Channel.connect(path)).close)
    return channel


def serve(channel: Channel | None, call: Call) -> list[float]:
    """Times calls as the runner orders until it says stop, and returns all their times."""
    if channel is None:
        return spend(DEFAULT_BUDGET, call)
    times_s: list[float] = []
    _fall_quiet()
    channel.send(ready=True)
    while (order := channel.receive()) is not None:
        if order.get("stop"):
            return times_s
        block = spend(Budget(order["run"], order.get("seconds", 0.0)), call)
        times_s += block
        if not order.get("frozen"):
            _fall_quiet()
        channel.send(times_s=block)
    raise RunnerError("the runner went away before it said stop")


def spend(budget: Budget, call: Call) -> list[float]:
    times_s: list[float] = []
    deadline = time.perf_counter() + budget.seconds
    while len(times_s) < budget.calls or time.perf_counter() < deadline:
        times_s.append(call())
    return times_s


def warm_up(call: Call, limit_s: float) -> tuple[list[float], bool]:
    """Calls until two windows in a row bring no real gain. Returns the times, and if that came."""
    times_s: list[float] = []
    deadline = time.perf_counter() + limit_s
    best_s, level_windows = math.inf, 0
    while level_windows < 2 and time.perf_counter() < deadline:
        window = spend(_WINDOW, call)
        times_s += window
        median_s = statistics.median(window)
        level_windows = 0 if median_s < best_s * _STILL_FALLING else level_windows + 1
        best_s = min(best_s, median_s)
    return times_s, level_windows == 2


def _fall_quiet(nap_s: float = 0.01, limit_s: float = 0.5) -> None:
    """Waits until our threads stop spinning, so that they can't slow whoever is timed next.

    ONNX Runtime's pool spins for some 50 ms after a call. `session.force_spinning_stop` would
    end that at once, but then every call has to wake the pool, which users' calls don't.
    """
    quiet_naps = 0
    for _ in range(round(limit_s / nap_s)):
        before_s = time.process_time()
        time.sleep(nap_s)
        quiet_naps = quiet_naps + 1 if time.process_time() - before_s < nap_s / 10 else 0
        if quiet_naps == 3:  # On a busy machine, a spinning thread may miss a turn or two.
            return
