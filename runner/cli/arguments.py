"""The commands and their flags."""

import argparse
import textwrap
from collections.abc import Sequence
from typing import NoReturn

import runner
from runner.core.errors import RunnerError, suggest
from runner.plan.library import GROUPS, Library

COMMANDS = {
    "run": "measure and judge every job of a sweep (the default)",
    "list": "show each group's options",
    "doctor": "show what this machine has, and what each SKU still needs",
}

_EXAMPLES = """\
examples:
  runner                                      a toy BERT on this CPU
  runner model=minilm batch_size=1,8 seq_len=32,128 precision=fp32,int8
  runner model=exports/mine.onnx expect.latency_p50=12
"""

_KEYS = """\
keys (`--cfg job` shows them all, with their values):
  batch_size seq_len precision threads seed   the work; a list or range() sweeps
  measure.seconds .iterations .repeats        how long to measure
  expect.METRIC tolerance                     the gate
  timeout memory_limit_gib                    limits for each attempt
  workload.* launcher.* model.* hardware.*    a group's own keys

exit status: 0 passed, 1 failed, 2 refused before starting, 3 inconclusive
"""

_HYDRA_FLAGS = {
    **dict.fromkeys(("--config-path", "-cp"), "Use --config-dir."),
    **dict.fromkeys(("--config-name", "-cn"), "Save a set of overrides as a suite: suite=NAME."),
    **dict.fromkeys(("--info", "-i"), "Use `runner list`, --cfg job or --dry-run."),
    **dict.fromkeys(("--hydra-help",), "Use --help."),
    **dict.fromkeys(("--run", "-r"), "Leave it out: running is the default."),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise RunnerError(f"{message}. See `{self.prog} --help`.")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Flags may stand anywhere, even before the command's name."""
    command, rest = _command(list(argv))
    parser = build(command)
    args, unknown = parser.parse_known_intermixed_args(rest)
    for word in unknown:
        flag = word.partition("=")[0]
        known = [name for name in parser._option_string_actions if name.startswith("--")]
        cure = _HYDRA_FLAGS.get(flag) or suggest(flag, known)
        if "=" in word and not cure.startswith(("Did", "Use", "Save")):
            cure = f"An override has no dashes: {word.lstrip('-')}"
        raise RunnerError(f"{flag} is not a flag of `{parser.prog}`. {cure}")
    if args.help:
        print(
            parser.format_help(),
            *([_overview(args.config_dir)] if command == "run" else []),
            sep="\n",
            end="",
        )
        raise SystemExit(0)
    args.command = command
    return args


def build(command: str) -> argparse.ArgumentParser:
    prog = "runner" if command == "run" else f"runner {command}"
    parser = _Parser(
        prog,
        usage=f"{prog} [flags] [{'GROUP' if command == 'list' else 'key=value'} ...]",
        description=runner.__doc__.splitlines()[0] if command == "run" else COMMANDS[command],
        add_help=False,
        allow_abbrev=False,
    )
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    flag = parser.add_argument_group("flags").add_argument
    if command == "run":
        flag("-m", "--multirun", action="store_true", help="as in Hydra; lists sweep without it")
        flag("--dry-run", action="store_true", help="show each job and its command; start nothing")
        flag("-c", "--cfg", metavar="job", choices=["job"], help="show each job's configuration")
        flag("-p", "--package", metavar="KEY", help="with --cfg: show only this part")
        flag("--resolve", action="store_true", help="as in Hydra; --cfg always resolves")
        flag(
            "--strict",
            action="store_true",
            help="also fail on a skipped job, a dropped expectation or no check",
        )
        flag("--allow-oom", action="store_true", help="let out-of-memory points pass")
        formats = ["table", "json", "csv", "tsv"]
        flag(
            "--format", metavar="FORMAT", choices=formats, default="table", help=", ".join(formats)
        )
        flag("--json", action="store_const", const="json", dest="format", help="--format json")
    if command == "doctor":
        flag(
            "--json",
            action="store_const",
            const="json",
            default="table",
            dest="format",
            help="print JSON",
        )
    flag(
        "-cd",
        "--config-dir",
        metavar="DIR",
        action="append",
        default=[],
        help="more options, like ./conf",
    )
    flag("-h", "--help", action="store_true", help="show this help")
    flag(
        "--version",
        action="version",
        version=f"runner {runner.__version__}",
        help="show the version",
    )
    return parser


def _command(argv: list[str]) -> tuple[str, list[str]]:
    takes_value = ("--config-dir", "-cd", "--format", "--cfg", "-c", "--package", "-p")
    for position, word in enumerate(argv):
        if word.startswith("-") or (position and argv[position - 1] in takes_value):
            continue
        if word in COMMANDS:
            return word, argv[:position] + argv[position + 1 :]
        if word.isalpha() and (cure := suggest(word, COMMANDS)).startswith("Did"):
            raise RunnerError(f"{word} is not a command. {cure}")
        break
    return "run", argv


def _overview(config_dirs: list[str]) -> str:
    library = Library.open(config_dirs)
    commands = "".join(f"  {name:<11}{what}\n" for name, what in COMMANDS.items())
    groups = "".join(
        textwrap.fill(
            ", ".join(options), 79, initial_indent=f"  {group:<11}", subsequent_indent=" " * 13
        )
        + "\n"
        for group in GROUPS
        if (options := library.options(group))
    )
    return "\n".join(
        [
            f"commands:\n{commands}",
            f"groups (choose with GROUP=OPTION):\n{groups}",
            _KEYS,
            _EXAMPLES,
        ]
    )
