"""`runner report [RUN ...]`."""

import sys
from argparse import Namespace
from pathlib import Path

from runner import api
from runner.core.errors import RunnerError
from runner.core.files import user_path, write_text
from runner.report.contents import Contents
from runner.report.markdown import to_markdown
from runner.results.folders import find_run
from runner.results.store import REPORT, Store


def main(args: Namespace) -> int:
    """Exits with 0 whatever the verdict, which the run's own status has already given."""
    folders = list(dict.fromkeys(map(find_run, args.words or ["outputs"])))
    contents = Contents.of([(api.load(each), _store(each)) for each in folders])
    if args.format == "markdown" or Path(args.output or "").suffix == ".md":
        text = to_markdown(contents)
        if not args.output:
            print(text, end="")
            return 0
    else:
        from runner.report.html.page import to_html

        text = to_html(contents)
    file = user_path(args.output) if args.output else folders[-1] / REPORT
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_text(file, text)
    except OSError as error:
        cure = "Name another file with --output."
        raise RunnerError(f"{file} can't be written: {error.strerror}. {cure}") from None
    print(file)
    return 0


def _store(folder: Path) -> Store | None:
    try:
        return Store.open(folder)
    except RunnerError as error:
        print(f"using results.json alone, since {error}", file=sys.stderr)
        return None
