import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

SKU = """\
name: Lab_Box
vendor: cpu
provider: cpu
workloads:
  bert_infer:
    model: bert_base
    batch_size: 2
    launcher.opt_level: 2
    cases:
      - {precision: fp16, seq_len: 128, batch_size: 76, expect: {throughput: 240}}
      - {precision: fp16, seq_len: 512, batch_size: 11, expect: {throughput: 40}}
      - {precision: fp32, seq_len: 128, batch_size: 39}
"""


@pytest.fixture(autouse=True)
def sku(write):
    write("conf/hardware/lab.yaml", SKU)


def points(jobs):
    return [(job.precision, job.seq_len, job.batch_size) for job in jobs]


@pytest.mark.parametrize("name", ["lab", "Lab_Box", "LAB_BOX"])
def test_with_no_overrides_every_case_runs(jobs, name):
    planned = jobs(f"hardware={name}")
    assert points(planned) == [("fp16", 128, 76), ("fp16", 512, 11), ("fp32", 128, 39)]
    assert [job.expect for job in planned] == [{"throughput": 240}, {"throughput": 40}, {}]
    assert {(job.model.name, job.launcher_options["opt_level"]) for job in planned} == {
        ("bert_base", 2)
    }


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([None, "fp16", "fp32", "int8"]), st.sampled_from([None, 64, 128, 512]))
def test_precision_and_length_select_cases(jobs, precision, seq_len):
    given = {"precision": precision, "seq_len": seq_len}
    planned = jobs("hardware=lab", *(f"{key}={value}" for key, value in given.items() if value))
    cases = [("fp16", 128, 76), ("fp16", 512, 11), ("fp32", 128, 39)]
    matching = [c for c in cases if precision in (None, c[0]) and seq_len in (None, c[1])]
    assert points(planned) == (matching or [(precision, seq_len, 2)])
    assert all(job.expectation_dropped != bool(matching) for job in planned)


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("batch_size=8", "batch_size"),
        ("model=bert_tiny", "model"),
        ("model.layers=3", "model.layers"),
        ("launcher.opt_level=0", "launcher.opt_level"),
        ("hardware.env.OMP=1", "hardware.env.OMP"),
    ],
)
def test_changing_the_work_drops_the_expectation_with_a_note(jobs, word, cause):
    (job,) = jobs("hardware=lab", "seq_len=512", word)
    assert job.expect == {}
    assert job.expectation_dropped
    assert "expect.throughput=40 was dropped" in job.notes[0]
    assert cause in job.notes[0]


@pytest.mark.parametrize(
    "word",
    [
        *("batch_size=11", "model=bert_base", "precision=FP16", "workload.samples=10"),
        *("paths.data_root=/x", "measure.repeats=3", "runtime.python=python3", "timeout=9"),
        *(
            "memory_limit_gib=1",
            "tolerance=0.1",
            "seed=1",
            "output_dir=x",
            "hardware.verify=false",
            "checks=[{metric:latency_p99,below:9}]",
        ),
    ],
)
def test_the_same_work_keeps_its_expectation(jobs, word):
    (job,) = jobs("hardware=lab", "seq_len=512", word)
    assert (job.expect, job.notes) == ({"throughput": 40}, ())


def test_an_expectation_on_the_command_line_always_holds(jobs):
    (job,) = jobs("hardware=lab", "seq_len=512", "batch_size=1", "expect.throughput=7")
    assert (job.expect, job.expectation_dropped) == ({"throughput": 7}, False)


def test_an_expectation_can_be_deleted(jobs):
    assert jobs("hardware=lab", "seq_len=512", "~expect.throughput")[0].expect == {}


def test_a_typo_in_a_case_names_the_file_and_the_case(refusal, write):
    write("conf/hardware/lab.yaml", SKU.replace("batch_size: 11", "batch_sise: 11"))
    assert refusal("hardware=lab") == (
        "batch_sise is not a setting (conf/hardware/lab.yaml, bert_infer, case 2). "
        "Did you mean batch_size?"
    )


def test_an_entry_for_a_misspelt_workload_is_an_error(refusal, write):
    write("conf/hardware/lab.yaml", SKU.replace("bert_infer", "bert_infr"))
    assert "Did you mean bert_infer?" in refusal("hardware=lab")


def test_keys_for_one_model_do_not_follow_another(jobs, write):
    write("conf/workload/deep.yaml", "launcher: ort_session\nmodel: bert_tiny\nmodel.layers: 20")
    assert jobs("workload=deep")[0].model.layers == 20
    assert jobs("workload=deep", "model=bert_base")[0].model.layers == 12


@pytest.fixture
def nightly(write):
    write(
        "conf/suite/nightly.yaml",
        """\
        timeout: 60
        cases:
          - {name: grid, batch_size: [1, 8], seq_len: "range(16,33,16)", precision: fp32}
          - {hardware: lab, precision: fp16, seq_len: 512}
          - {precision: int8, batch_size: 4, expect: {throughput: 5}}
        """,
    )


@pytest.mark.usefixtures("nightly")
def test_a_suites_rows_sweep_and_choose_hardware(jobs):
    planned = jobs("suite=nightly")
    grid = [("fp32", 16, 1), ("fp32", 32, 1), ("fp32", 16, 8), ("fp32", 32, 8)]
    assert points(planned) == [*grid, ("fp16", 512, 11), ("int8", None, 4)]
    assert [job.expect for job in planned[4:]] == [{"throughput": 40}, {"throughput": 5}]
    assert {job.timeout for job in planned} == {60}
    assert planned[0].label == "grid"


@pytest.mark.usefixtures("nightly")
def test_a_suite_rows_expectation_is_dropped_like_a_cases(jobs):
    assert jobs("suite=nightly", "precision=int8")[0].expect == {"throughput": 5}
    (job,) = jobs("suite=nightly", "precision=int8", "batch_size=5")
    assert (job.expect, job.expectation_dropped) == ({}, True)


def test_a_case_that_leaves_the_length_open_is_still_selected(jobs, write):
    write("conf/hardware/lab.yaml", SKU.replace("fp32, seq_len: 128", "fp32"))
    assert points(jobs("hardware=lab", "precision=fp32", "seq_len=128")) == [("fp32", 128, 39)]


def test_deleting_a_misspelt_expectation_is_an_error(refusal):
    assert "Did you mean expect.throughput?" in refusal("hardware=lab", "~expect.thruput")


def test_a_typed_key_that_changes_the_work_is_a_param_even_if_it_is_not_swept(jobs):
    params = jobs("model.layers=1", "timeout=5")[0].params
    assert params["model.layers"] == 1
    assert "timeout" not in params
