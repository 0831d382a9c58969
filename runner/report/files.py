"""The files in a run's folder that are derived from its results."""

from collections.abc import Sequence

from runner.report import delimited
from runner.report.junit import to_junit
from runner.results.run import Run
from runner.results.store import Manifest


def derived_files(
    run: Run, manifest: Manifest, summaries: Sequence[delimited.Summary | None]
) -> dict[str, str]:
    allow_oom = manifest.allow_oom or manifest.plan.strategy == "search"
    files = {"results.csv": delimited.to_csv(run), "junit.xml": to_junit(run, allow_oom)}
    if summary := delimited.to_summary(summaries, run.jobs):
        files["summary.tsv"] = summary
    return files
