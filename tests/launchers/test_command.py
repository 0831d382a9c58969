import json
import os
from pathlib import Path

import pytest
from junitparser import Error, Failure, JUnitXml, Skipped

import runner
from tests.standins.machine import pretend


@pytest.fixture
def program(write):
    def program(code, yaml="", arguments=""):
        write("program.py", code)
        command = f"launcher: command\ncommand: [python, program.py, {arguments}]\n"
        write("conf/workload/mine.yaml", command + yaml)

    return program


def test_arguments_arrive_as_written_and_no_shell_sees_them(program):
    program(
        "import json, os, sys; json.dump([os.environ['A'], *sys.argv[1:]], open('seen', 'w'))",
        "lr: 1e-5\nenv: {A: '${precision}'}",
        '"${batch_size}", "--lr=${lr}", "$(touch pwned); *", 3.10, no, 007',
    )
    (job,) = runner.run("workload=mine batch_size=4 precision=FP16").jobs
    seen = json.loads(Path("seen").read_text())
    assert seen == ["fp16", "4", "--lr=1e-5", "$(touch pwned); *", "3.10", "no", "007"]
    assert job.params["batch_size"] == 4
    assert "A" not in os.environ


def test_only_keys_that_reach_the_program_can_be_set(program):
    program("", "lr: 0.1", '"${workload.lr}"')
    swept = runner.run("workload=mine workload.lr=1,2", dry_run=True).jobs
    assert [(job.params["workload.lr"], job.command[-1]) for job in swept] == [(1, "1"), (2, "2")]
    for word, message in {
        "batch_size=4": r"hand it to the program as \$\{batch_size\}",
        "model=minilm": "model has no effect",
        "measure.seconds=1": "has no effect",
        "workload.lrr=1": "Did you mean workload.lr",
    }.items():
        with pytest.raises(runner.RunnerError, match=message):
            runner.run(["workload=mine", word], dry_run=True)


def test_both_streams_are_read_in_time_order(program):
    program(
        "import sys, time\nfor n in range(4):\n"
        "    print('v', n, file=[sys.stderr, sys.stdout][n % 2]); time.sleep(0.2)",
        r"metrics: {v: {pattern: 'v (\d)', skip: 1, reduce: first}}",
    )
    assert runner.run("workload=mine").jobs[0].metrics["v"].value == 1


def test_a_metric_can_come_from_a_file_in_the_attempts_folder(program):
    program(
        "import sys; open(sys.argv[1], 'w').write('{\"a\": {\"b\": 7}}')",
        'metrics: {m: {file: "${folder}/out.json", key: a.b}}',
        '"${folder}/out.json"',
    )
    assert runner.run("workload=mine").jobs[0].metrics["m"].value == 7


def test_a_missing_program_and_folder_are_listed_together(write):
    write("conf/workload/mine.yaml", "launcher: command\ncommand: [no-such-program]\ncwd: nowhere")
    with pytest.raises(runner.RunnerError, match=r"nowhere is not a folder.*\n.*not on PATH"):
        runner.run("workload=mine")


def test_good_output_does_not_excuse_a_bad_exit(program):
    program("print('done'); raise SystemExit(3)", "checks: [{output: done}]")
    run = runner.run("workload=mine")
    assert (run.exit_status, run.jobs[0].status, run.jobs[0].verdict) == (1, "failed", None)


def test_bounds_apply_to_the_value_or_to_the_mean_of_the_last_few(program):
    program(
        "for v in (9, 9, 1, 2, 6): print('v', v)",
        "metrics: {v: {pattern: 'v (.)', reduce: last}}\nchecks:\n"
        "- {metric: v, above: 5, below: 7}\n- {metric: v, last: 3, above: 2.9, below: 3.1}\n"
        "- {metric: v, last: 3, above: 3}\n- {metric: v, last: 6, above: 0}\n- {output: absent}",
    )
    (job,) = runner.run("workload=mine").jobs
    assert [check.verdict for check in job.checks] == ["pass", "pass", "fail", "fail", "fail"]
    assert job.metrics["v"].value == 6


FAILS_AT_FIRST = """
import os, sys
if not os.path.exists('tried'):
    open('tried', 'w'); {}
print('rate 1')
"""


@pytest.mark.parametrize("failure", ["sys.exit('hiccup')", "print('hiccup'); sys.exit()"])
def test_a_retry_marks_the_job_flaky_and_keeps_the_first_logs(program, failure):
    program(FAILS_AT_FIRST.format(failure), "retries: 3\nchecks: [{output: rate}]")
    (job,) = runner.run("workload=mine").jobs
    assert (job.verdict, job.flaky) == ("pass", True)
    assert job.notes[0].startswith("flaky")
    assert sorted(path.name for path in Path(job.directory).glob("[0-9]")) == ["1", "2"]
    assert "hiccup" in "".join(log.read_text() for log in Path(job.directory).glob("1/*.log"))


def test_retries_run_out_and_never_retry_a_missed_expectation(program):
    metrics = "retries: 2\nmetrics: {rate: {pattern: 'rate (.)', better: higher}}"
    program("raise SystemExit(1)", metrics)
    (job,) = runner.run("workload=mine").jobs
    assert (job.status, job.flaky, len(list(Path(job.directory).glob("[0-9]")))) == (
        "failed",
        False,
        3,
    )
    program("print('rate 1')", metrics)
    (job,) = runner.run("workload=mine expect.rate=5 measure.repeats=1").jobs
    assert (job.verdict, len(list(Path(job.directory).glob("[0-9]")))) == ("fail", 1)


def test_junit_has_a_case_for_each_job_with_its_reason_and_figures(program, write):
    program(
        "import sys\nif sys.argv[1] == '3': sys.exit('<bad> & \\x01]]>')\n"
        "print('rate', sys.argv[1])",
        "metrics: {rate: {pattern: 'rate (.)', better: higher}}\nexpect.rate: 2",
        '"${batch_size}"',
    )
    write("conf/suite/all.yaml", "- {batch_size: [1, 2, 3], expect.rate: 2}\n- {cwd: absent}")
    run = runner.run("suite=all workload=mine expect.rate=2")
    (suite,) = JUnitXml.fromfile(f"{run.directory}/junit.xml")
    slow, fine, crashed, skipped = suite
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (4, 1, 1, 1)
    assert fine.is_passed
    assert "rate: 2" in fine.system_out
    assert [type(case.result[0]) for case in (slow, crashed, skipped)] == [Failure, Error, Skipped]
    assert "1 < 1.96" in slow.result[0].message
    assert "<bad> &" in crashed.result[0].message


def test_a_workload_cannot_move_itself_off_the_device_that_is_recorded(
    program, monkeypatch, tmp_path
):
    pretend(monkeypatch, tmp_path, "nvidia", "Tesla V100-SXM2-16GB", 16, count=2)
    program("", "env: {CUDA_VISIBLE_DEVICES: 1}")
    with pytest.raises(runner.RunnerError, match=r"choose with hardware\.device_ids"):
        runner.run("workload=mine hardware=v100")
