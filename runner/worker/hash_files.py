"""A preparation step, `CACHE FACT=FILE...`, that leaves each file's SHA-256 as a fact."""

import sys
from pathlib import Path

from runner.core.launcher import REFUSED
from runner.worker.cache import Cache
from runner.worker.program import leave_facts


def main(args: list[str]) -> int:
    cache = Cache(Path(args[0]))
    files = dict(word.split("=", 1) for word in args[1:])
    try:
        leave_facts({fact: cache.sha256(Path(file)) for fact, file in files.items()})
    except OSError as error:
        print(f"error: can't hash {error.filename}: {error.strerror}", file=sys.stderr)
        return REFUSED
    return 0
