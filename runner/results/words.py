"""Figures and jobs in words, the same in every kind of output."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from runner.core.result import Comparison, Result

STYLES = {
    **dict.fromkeys(("ok", "pass"), "green"),
    **dict.fromkeys(("fail", "failed", "oom", "timeout"), "bold red"),
    **dict.fromkeys(("inconclusive", "skipped", "interrupted", "planned"), "yellow"),
}


def figure(value: float) -> str:
    """Three significant digits, or all of those before the point."""
    if value == 0 or not 1e-3 <= abs(value) < 1e9:
        return f"{value:.3g}"
    decimals = max(0, 2 - math.floor(math.log10(abs(value))))
    return f"{value:,.{0 if float(value).is_integer() else decimals}f}"


def text(value: Any) -> str:
    """A value as text that can't move a terminal's cursor, or break XML."""
    written = value if isinstance(value, str) else json.dumps(value)
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "\ufffd", written)


def pairs(params: Mapping[str, Any], keys: Iterable[str]) -> str:
    return " ".join(f"{key}={text(params[key])}" for key in keys if key in params)


def varied(all_params: Sequence[Mapping[str, Any]]) -> list[str]:
    """The keys whose values differ between jobs."""
    keys = dict.fromkeys(key for params in all_params for key in params)
    return [key for key in keys if any(p.get(key) != all_params[0].get(key) for p in all_params)]


def state(result: Result) -> str:
    """The verdict where there is one, or else the status."""
    return result.verdict or result.status


def tally(states: Iterable[str]) -> str:
    return ", ".join(f"{n} {word}" for word, n in Counter(states).items())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def comparison_name(comparison: Comparison, keys: Iterable[str]) -> str:
    """Such as `batch_size=8 precision=fp32 against precision=int8`."""
    changed = {key: "unset" if v is None else v for key, v in comparison.candidate.items()}
    before = pairs(comparison.params, dict.fromkeys([*keys, *changed]))
    return f"{before or 'the baseline'} against {pairs(changed, changed) or 'the candidate'}"
