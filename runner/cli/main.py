"""The entry point: picks the command, and turns what happens into an exit status."""

import os
import signal
import sys
from collections.abc import Sequence

from runner.cli import arguments
from runner.core.errors import RunnerError
from runner.core.plugins import import_program
from runner.execute.limits import explain
from runner.judge.status import FAILED, REFUSED


class Terminated(KeyboardInterrupt):
    """SIGTERM, handled as Ctrl-C is."""

    exit_status = 128 + signal.SIGTERM


def main(argv: Sequence[str] | None = None) -> int:
    signal.signal(signal.SIGTERM, _terminate)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # An ASCII locale is a container's default, not a choice; a path must still print whole.
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        if os.name == "nt":
            raise RunnerError("Windows is not supported. Run this under WSL.")
        args = arguments.parse(sys.argv[1:] if argv is None else argv)
        # Imported only now, so that each command pays for its own libraries alone.
        status: int = import_program(f"runner.cli.{args.command}").main(args)
        sys.stdout.flush()
        return status
    except RunnerError as error:
        print(f"error: {error}", file=sys.stderr)
        return REFUSED
    except KeyboardInterrupt as interruption:
        print("interrupted", file=sys.stderr)
        return getattr(interruption, "exit_status", 128 + signal.SIGINT)
    except BrokenPipeError:  # As in `runner --dry-run | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        print(f"error: {explain(error)}", file=sys.stderr)
        return FAILED


def _terminate(*_: object) -> None:
    raise Terminated
