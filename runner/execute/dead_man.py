"""Has the kernel kill a job's processes if the guard dies, however it dies. Linux only.

A frozen process can't notice that it is alone, and a watchdog could be killed too. But when one end
of a pipe closes, the kernel signals whoever was named on the other. The guard holds both ends.
"""

import fcntl
import os
import signal
from collections.abc import Iterable
from contextlib import suppress

from runner.machine import processes


class DeadMansSwitch:
    def __init__(self) -> None:
        self._pipes: dict[int, tuple[int, int]] = {}

    def cover(self, pids: Iterable[int]) -> None:
        """Aims at the process groups of these, and so at their future children, and at no other."""
        groups = {group for pid in pids if processes.LINUX and (group := processes.group(pid))}
        for group in self._pipes.keys() - groups:
            ends = self._pipes.pop(group)
            for end in ends:
                fcntl.fcntl(end, fcntl.F_SETFL, 0)
            for end in ends:
                os.close(end)
        for group in groups - self._pipes.keys():
            with suppress(OSError):  # The group may have ended by now.
                self._pipes[group] = ends = os.pipe()
                for end in ends:
                    fcntl.fcntl(end, fcntl.F_SETOWN, -group)
                    fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
                    fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
