"""Lets two jobs run in short slices, one at a time, so that both meet the same noise.

Waiting goes on while a program is frozen, which would hide it. So a side that waits keeps its turn
until it can run again. What that can't cover is recorded, for the strategy to judge.
"""

import random
import time
from collections.abc import Callable, Sequence

from runner.execute.tree import Tree
from runner.machine import processes

_SLICE_S = 0.01
_WAITING_POLL_S = 0.001
_LONGEST_WAIT_S = 0.5
"""Past this, it may be waiting for something that the frozen side holds."""
_SLICES_PER_GPU_CHECK = 8


class Turns:
    """The guard calls `tend` no later than `due`, and whenever a child has ended."""

    def __init__(self, trees: Sequence[Tree], census: Callable[[Tree], set[int]]) -> None:
        self._trees, self._census = trees, census
        self._order: list[Tree] = []
        self._current: Tree | None = None
        self._waiting_since: float | None = None
        self._slices = 0
        self._core_times_s: dict[str, tuple[float, float]] = {}
        self.due = self._wait_began = 0.0

    def tend(self) -> bool:
        """Returns whether there are more turns to come."""
        tree, now = self._current, time.monotonic()
        if tree and tree.is_running:
            if now < self.due:
                return True
            if not self._may_freeze(tree, now):
                return self._go_on_waiting(tree, now)
            tree.freeze(self._census)
            self._account(tree)
        self._waiting_since = None
        if not (running := [each for each in self._trees if each.is_running]):
            return False
        # In random order within each round, so that neither side falls in step with a neighbour.
        self._order = [each for each in self._order if each in running]
        self._order = self._order or random.sample(running, len(running))
        self._current = self._order.pop()
        self._current.thaw()
        self.due = time.monotonic() + _SLICE_S
        return True

    def _may_freeze(self, tree: Tree, now: float) -> bool:
        members = self._census(tree)
        threads = processes.threads(members)
        if self._waiting_since is not None:
            tree.waiting.idle_s += now - self._waiting_since
            self._waiting_since = now
        if not any(map(processes.is_runnable, threads)):
            return False
        if any(map(processes.is_on_a_timer, threads)):
            tree.waiting.unseen_s += _SLICE_S
        self._slices += 1
        if self._slices % _SLICES_PER_GPU_CHECK == 0 and any(map(processes.has_gpu_open, members)):
            tree.waiting.on_gpu = True
        return True

    def _account(self, tree: Tree) -> None:
        used = []
        for thread in processes.threads(tree.members):
            then, now = self._core_times_s.get(thread, (0.0, 0.0)), processes.core_times_s(thread)
            self._core_times_s[thread] = now
            used.append((now[0] - then[0], now[1] - then[1]))
        busiest_s, queued_s = max(used, default=(0.0, 0.0))
        tree.waiting.queued_s += max(queued_s, 0.0)
        tree.waiting.parallel_s += sum(running_s for running_s, _ in used) - busiest_s

    def _go_on_waiting(self, tree: Tree, now: float) -> bool:
        if self._waiting_since is None:
            self._waiting_since = self._wait_began = now
        if now - self._wait_began > _LONGEST_WAIT_S:
            tree.waiting.gave_up = True
            for each in self._trees:
                each.thaw()
            return False
        self.due = now + _WAITING_POLL_S
        return True
