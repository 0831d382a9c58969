"""What each Python function, and each built-in, costs in one call of the user's."""

import cProfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from runner.core.measurement import Operator
from runner.tasks.function import importing


class Profiler:
    def __init__(self, function: Callable[[], Any], folder: str) -> None:
        self._profile, self._folder = cProfile.Profile(), folder
        self.function = partial(self._profile.runcall, function)
        """To call in place of the user's."""

    def __call__(self, timed: Callable[[], int]) -> dict[str, Operator]:
        self._profile.clear()
        total = timed() or 1
        calls: Counter[str] = Counter()
        seconds: dict[str, float] = {}
        for entry in self._profile.getstats():
            if name := self._name(entry.code):
                calls[name] += entry.callcount
                seconds[name] = seconds.get(name, 0.0) + entry.inlinetime
        return {
            name: Operator(round(count / total), seconds[name] / total * 1000)
            for name, count in calls.items()
        }

    def _name(self, code: Any) -> str | None:
        """With no line number, so that an edit above a function leaves it the same one."""
        if isinstance(code, str):
            return None if "_lsprof" in code else code.strip("<>")
        if importing.is_ours(code.co_filename):
            return None
        function = getattr(code, "co_qualname", code.co_name).replace("<locals>.", "")
        return f"{function} ({importing.shown(code.co_filename, self._folder)})"
