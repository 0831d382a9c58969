"""The peak memory of one job's process tree."""

import math
import os
import resource
import time
from collections.abc import Collection

from runner.machine import processes

_GROWTH = 1.05
"""A tree is weighed again once its resident memory has grown by this factor,"""
_REST = 100
"""or else after this many times as long as the last weighing took."""
_COUNTER_SLACK_MIB = 4.0


class MemoryGauge:
    """The larger of two lower bounds: the peak of any one process, and the tree's polled total."""

    def __init__(self, limit_gib: float | None) -> None:
        self.peak_mib = 0.0
        self._limit_mib = limit_gib * 2**10 if limit_gib else math.inf
        self._weigh_above_mib = 0.0
        self._weigh_after = 0.0

    @property
    def over_limit(self) -> bool:
        return self.peak_mib > self._limit_mib

    def sample(self, pids: Collection[int]) -> None:
        readings = [processes.resident(pid) for pid in pids]
        self.peak_mib = max([self.peak_mib, *(reading.peak_mib for reading in readings)])
        # This sum counts shared pages once per process, so it only says when to look closer.
        resident_mib = sum(reading.now_mib for reading in readings)
        stale = resident_mib > self._weigh_above_mib or time.monotonic() > self._weigh_after
        if resident_mib > self.peak_mib and stale:
            self._weigh(pids, resident_mib)

    def add_ended(self, usage: resource.struct_rusage) -> None:
        """Takes in the kernel's record of a process, which misses no spike between polls."""
        inherited_mib = processes.resident(os.getpid()).peak_mib + _COUNTER_SLACK_MIB
        if (peak_mib := processes.peak_mib(usage)) > inherited_mib:
            self.peak_mib = max(self.peak_mib, peak_mib)

    def _weigh(self, pids: Collection[int], resident_mib: float) -> None:
        began_cpu_s = time.process_time()
        shares = {pid: processes.proportional_mib(pid) for pid in pids}
        # A process that exits or execs meanwhile leaves its share to those read after it.
        total_mib = sum(
            min(share, processes.resident(pid).now_mib) for pid, share in shares.items()
        )
        self.peak_mib = max(self.peak_mib, total_mib)
        headroom_mib = self._limit_mib - total_mib
        self._weigh_above_mib = min(resident_mib * _GROWTH, resident_mib + headroom_mib)
        self._weigh_after = time.monotonic() + _REST * (time.process_time() - began_cpu_s)
