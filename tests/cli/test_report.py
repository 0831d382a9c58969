import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import runner
from runner.core.measurement import Metric
from runner.core.result import Result
from runner.report import formatting
from runner.report.contents import Contents, Entry
from runner.report.html import trade_offs
from tests.stored import STORED

NASTY = "</script><img src=x onerror=alert(1)> | *a* %{x}"


@contextmanager
def opened(file):
    """The page, drawn offline. It must log nothing, and ask for nothing but itself."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        noise, address = [], Path(file.strip()).resolve().as_uri()
        for event in ("console", "pageerror", "dialog", "request"):
            page.on(event, lambda it: noise.append(getattr(it, "url", it)))
        page.goto(address)
        page.wait_for_function("() => !document.querySelector('.chart:not(:has(.xtick))')")
        yield page
        assert noise == [address]


def column(page, number):
    return [cell.split()[0] if cell.strip() else None for cell in _cells(page, number)]


def _cells(page, number):
    return page.locator(f"#jobs tbody td:nth-child({number})").all_inner_texts()


@pytest.fixture
def sweep(write):
    """Batch 100 runs out of memory, and 13 crashes."""
    write("said", NASTY)
    write(
        "job.sh",
        """\
        [ $1 = 100 ] && { echo 'CUDA out of memory' >&2; exit 1; }
        [ $1 = 13 ] && { seq 1000; cat said; exit 1; }
        echo "rate $(( 400 * $1 ))"
        """,
    )
    write(
        "conf/workload/mine.yaml",
        r"""
        launcher: command
        command: [sh, job.sh, "${batch_size}", "${tag}"]
        tag: none
        metrics: {throughput: {pattern: 'rate (\d+)', better: higher}}
        """,
    )
    return ["workload=mine", "batch_size=2,10,1,13,100"]


@pytest.mark.needs("chromium")
@pytest.mark.parametrize(
    ("kind", "verdict", "charts"),
    [
        ("inference", "Measured", "throughput against batch_size|latency against|distributions"),
        ("training", "Failed", "loss|mlm_accuracy|nsp_accuracy"),
        ("comparison", "Failed", "against baseline|operators responsible|throughput|latency"),
        ("dataloader", "Failed", "loading stages"),
        ("search", "Found", "throughput against batch_size"),
        ("killed", "Unfinished", ""),
    ],
)
def test_each_kind_of_run_gets_its_verdict_first_and_its_charts(cli, kind, verdict, charts):
    done = cli("report", STORED / "format-1" / kind, "--output", "new/page.html")
    with opened(done.out) as page:
        assert page.inner_text("body").startswith(verdict)
        titles = page.locator("figure:has(.trace) h2").all_inner_texts()
        wanted = charts.split("|") if charts else []
        assert len(titles) == len(wanted)
        assert all(part in title for part, title in zip(wanted, titles, strict=True))
        assert page.locator(".shapelayer path").count() == (kind in ("training", "comparison"))


@pytest.mark.needs("chromium")
def test_a_failed_sweep_shows_its_causes_as_text_and_its_table_sorts(cli, sweep):
    run = runner.run([*sweep, f"tag=plain,'{NASTY}'"])
    done = cli("report")
    assert (done.status, done.out) == (0, f"{run.directory}/report.html\n")
    with opened(done.out) as page:
        assert f"{NASTY}: out of memory" in page.locator(".legendtext").all_text_contents()[
            3
        ].replace("\u200b", "")
        page.click("#jobs a[href='#job-6']")
        page.wait_for_selector("#job-6[open]")
        again, _, log = page.locator("#job-6 pre").all_inner_texts()
        assert log.splitlines() == [*map(str, range(972, 1001)), NASTY]
        assert [job.id for job in runner.run(again.removeprefix("runner"))] == [run.jobs[6].id]
        page.click("#jobs th:has-text('throughput')")
        assert column(page, 5)[::2] == ["400", "800", "4,000", None, None]
        page.click("#jobs th:has-text('throughput')")
        assert column(page, 5)[::2] == ["4,000", "800", "400", None, None]


@pytest.mark.needs("chromium")
def test_runs_stand_side_by_side_even_with_results_json_alone(cli, sweep, write):
    write("conf/hardware/other.yaml", "vendor: cpu")
    first = runner.run(["workload=mine", "batch_size=1,2"]).directory
    runner.run(["workload=mine", "batch_size=1,2", "hardware=other"])
    Path("kept").mkdir()
    shutil.copy("outputs/latest/results.json", "kept")
    with opened(cli("report", first, "kept").out) as page:
        assert page.locator(".verdict strong").all_inner_texts() == [
            "Run A: Measured",
            "Run B: Measured",
        ]
        assert page.locator(".legendtext").all_text_contents() == ["A, cpu", "B, other"]


def test_only_the_best_trade_offs_of_like_jobs_are_marked():
    def entry(number, seq_len, latency, rate, verdict=None):
        params = {"seq_len": seq_len, "batch_size": number}
        metrics = {"latency_p50": Metric(latency, "ms", "lower"), "throughput": Metric(rate)}
        result = Result(id="", params=params, status="ok", verdict=verdict, metrics=metrics)
        return Entry(number, params, result)

    points = [(8, 1, 100), (8, 2, 90), (8, 3, 200), (8, 3, 150), (8, 1, 999, "fail"), (64, 9, 10)]
    (chart,) = trade_offs.latency(Contents({}, [entry(n, *each) for n, each in enumerate(points)]))
    assert [trace["y"] for trace in chart.traces] == [[100, 200], [90, 150, 999], [10], []]


def test_the_slowest_call_is_that_of_any_repeat_and_the_command_finds_its_config(cli, write):
    write("site/model/mine.yaml", "defaults: [bert_tiny, _self_]")
    run = runner.run("model=mine measure.iterations=5 measure.repeats=2", config_dir="site")
    reports = Path(run.jobs[0].directory).glob("*/report.json")
    slowest_s = max(max(json.loads(file.read_text())["times_s"]) for file in reports)
    page = Path(cli("report").out.strip()).read_text()
    assert f"The slowest took {formatting.figure(slowest_s * 1000)} ms" in page
    assert "runner --config-dir site model=mine" in page


def test_markdown_is_a_summary_with_no_markup_from_a_log(cli, sweep):
    runner.run(sweep)
    done = cli("report", "--format", "markdown")
    assert done.out.startswith("## ❌ Failed: mine on cpu\n")
    assert "| 1 | 10 | ok | 4,000 |" in done.out
    assert f"in {runner.load().directory}" in done.out
    assert r"\</script\>\<img src=x onerror=alert(1)\> \| \*a\*" in done.out


def test_a_report_never_outlives_the_results_that_it_shows(cli, sweep):
    runner.run(sweep)
    file = Path(cli("report").out.strip())
    cli("resume", "--failed")
    assert not file.exists()


def test_nothing_to_report_or_nowhere_to_write_is_refused(cli, sweep):
    assert "holds no run" in cli("report").err
    runner.run(sweep)
    done = cli("report", "--output", "job.sh/page.html")
    assert (done.status, "--output" in done.err) == (2, True)
