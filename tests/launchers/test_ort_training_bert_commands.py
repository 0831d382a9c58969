"""What the trainer would be started with, and what is refused. Nothing here starts it."""

import os
import shlex
from pathlib import Path

import pytest

import runner
from runner import RunnerError
from tests.standins.vendor_site import GRAPH

MI100 = "hardware=mi100 workload=bert_train"
V100 = "hardware=v100 workload=bert_train precision=fp16 seq_len=128"


def flags_of(argv):
    """Each flag with its value, which is None for a bare one."""
    pairs = [(word, after) for word, after in zip(argv, [*argv[1:], "--"], strict=True)]
    given = [(word, None if after[:2] == "--" else after) for word, after in pairs]
    flags = [pair for pair in given if pair[0].startswith("--")]
    assert len(flags) == len(dict(flags)), "a flag is given twice"
    return dict(flags)


def command(words):
    (job,) = runner.run(words, dry_run=True)
    return list(job.command)


def upstream(precision, seq_len, batch, predictions):
    return {
        "--model_name": f"<folder>/model/{GRAPH}",
        "--train_data_dir": f"<paths.data_root>/{seq_len}/books_wiki_en_corpus/train",
        "--test_data_dir": f"<paths.data_root>/{seq_len}/books_wiki_en_corpus/test",
        "--train_batch_size": str(batch),
        "--max_seq_length": str(seq_len),
        "--max_predictions_per_seq": str(predictions),
        "--mode": "train",
        "--num_train_steps": "640",
        "--display_loss_steps": "5",
        "--gradient_accumulation_steps": "1",
        "--optimizer": "Lamb",
        "--learning_rate": "0.003",
        "--warmup_ratio": "0.2843",
        "--warmup_mode": "Poly",
        "--lambda": "0",
        "--use_nccl": None,
        "--perf_output_dir": "<folder>/perf",
        **dict.fromkeys(
            ["--use_mixed_precision", "--allreduce_in_fp16"] if precision == "fp16" else []
        ),
    }


V100_ROWS = [
    ("fp16", 128, 76, 20),
    ("fp16", 512, 11, 80),
    ("fp32", 128, 39, 20),
    ("fp32", 512, 6, 80),
]


@pytest.mark.parametrize(
    ("sku", "rows", "expected"),
    [("v100", V100_ROWS, []), ("mi100", [("fp16", 128, 128, 20)], ["# expect.throughput=240"])],
)
def test_a_dry_run_prints_the_upstream_commands(cli, sku, rows, expected):
    done = cli(f"hardware={sku}", "workload=bert_train", "--dry-run")
    lines = done.out.splitlines()
    commands = [shlex.split(line) for line in lines if line and line[0] != "#"]
    assert done.status == 0
    assert {argv[0] for argv in commands} == {"<paths.binary_dir>/onnxruntime_training_bert"}
    assert [flags_of(argv) for argv in commands] == [upstream(*row) for row in rows]
    assert f"# <folder>/model/{GRAPH}.onnx -> <paths.model_root>/{GRAPH}.onnx" in lines
    assert [line for line in lines if "expect" in line] == expected
    assert list(Path().iterdir()) == []


def test_a_point_that_no_case_covers_runs_as_its_params_say():
    (job,) = runner.run(f"{MI100} seq_len=256", dry_run=True)
    flags = flags_of(job.command)
    assert flags["--train_batch_size"] == str(job.params["batch_size"])
    assert flags["--train_data_dir"] == "<paths.data_root>/256/books_wiki_en_corpus/train"
    assert (job.params["precision"], "--use_mixed_precision" in flags) == ("fp16", True)
    assert "max_predictions" not in job.params
    assert "--max_predictions_per_seq" not in flags
    assert job.expectation_dropped


@pytest.mark.parametrize(
    ("words", "changed"),
    [
        ("weight_decay=0.01 epsilon=1e-8", {"--lambda": "0.01", "--epsilon": "1e-08"}),
        ("optimizer=adam warmup_mode=none", {"--optimizer": "Adam", "--warmup_mode": "None"}),
        ("gelu_recompute=true", {"--gelu_recompute": None}),
        ("enable_grad_norm_clip=false", {"--enable_grad_norm_clip=false": None}),
        ("seed=7 loss_scale=1048576", {"--seed": "7", "--loss_scale": "1048576"}),
        ("cuda_mem_limit_in_gb=7.5", {"--cuda_mem_limit_in_gb": "7.5"}),
        ("'model_output_dir=${folder}/out'", {"--output_dir": "<folder>/out"}),
        ("model=/graphs/mine.onnx", {"--model_name": "<folder>/model/mine"}),
    ],
)
def test_a_key_changes_its_own_flag_and_no_other(words, changed):
    assert flags_of(command(f"{V100} {words}")) == upstream(*V100_ROWS[0]) | changed


def test_a_relative_path_starts_from_the_working_directory():
    flags = flags_of(command(f"{MI100} train_data_dir=shards log_dir=logs"))
    assert flags["--train_data_dir"] == str(Path("shards").absolute())
    assert flags["--log_dir"] == str(Path("logs").absolute())


def test_bf16_is_a_kind_of_mixed_precision():
    flags = flags_of(command(f"{MI100} precision=bf16"))
    assert {"--use_mixed_precision", "--use_bfloat16"} <= set(flags)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("steps=128", "steps is 128.*Choose 129 or more"),
        ("grad_accumulation=7", "not a multiple of grad_accumulation=7.*steps=644"),
        ("display_loss_steps=0", "display_loss_steps must be at least 1"),
        ("learning_rate=2", "learning_rate must be between 0 and 1"),
        ("precision=int8", "Choose fp32, fp16 or bf16"),
        ("seed=0", "takes for no seed"),
        ("batch_size=null", "batch_size is not set"),
        ("max_predictions=129", "more than seq_len=128"),
        ("seq_len=1024", "only 512 positions"),
        ("mode=perf seq_len=64", "max_predictions is not set"),
        ("use_nccl=false deepspeed_zero_stage=1", "need NCCL"),
        ("use_nccl=false replicas=2", "need NCCL"),
        ("precision=fp32 loss_scale=8", "loss_scale has an effect only with precision=fp16"),
        ("mode=perf train_data_dir=x", "only with mode=train"),
        ("evaluation_period=5", "only with do_eval=true"),
        ("gpu_mem_limit_in_gb=8", "only with CUDA"),
        ("threads=4", "threads has no effect"),
        ("instances=2", "instances has no effect"),
        ("model.layers=3", "model.layers is 3, but the training graph is fixed at 24"),
        ("model.intermediate=8", "fixed at 4096"),
        ("model=bert_tiny", "model.training_graph is not set"),
        ("gelu_recompte=true", "Did you mean workload.gelu_recompute"),
        ("mode=perf expect.loss=3", "does not measure"),
        ("replicas=3 launcher.hosts=[a,b]", "2 hosts, which can't share 3 ranks"),
        ("launcher.hosts=[a:4]", "Name each host once"),
        ("launcher.mpi_args=[-np,4]", "can't have -np.*Set replicas"),
    ],
)
def test_what_would_abort_yield_nothing_or_be_a_label_is_refused(words, message):
    with pytest.raises(RunnerError, match=message):
        command(f"{MI100} {words}")


def split_mpirun(argv):
    binary = argv.index("<paths.binary_dir>/onnxruntime_training_bert")
    return " ".join(argv[:binary]), flags_of(argv[binary:])


@pytest.mark.parametrize(("user", "extra"), [(0, " --allow-run-as-root"), (1000, "")])
def test_each_part_of_each_replica_gets_a_rank(monkeypatch, user, extra):
    monkeypatch.setattr(os, "geteuid", lambda: user)
    mpirun, flags = split_mpirun(command(f"{MI100} replicas=2 horizontal_parallel_size=4"))
    assert mpirun == f"mpirun -n 8 --tag-output --bind-to none --oversubscribe{extra}"
    assert (flags["--data_parallel_size"], flags["--horizontal_parallel_size"]) == ("2", "4")


def test_hosts_share_the_ranks_and_get_the_skus_environment():
    words = "replicas=4 launcher.hosts=[a,b] launcher.forward_env=[PATH] hardware.env.NCCL_DEBUG=1"
    mpirun, _ = split_mpirun(command(f"{MI100} {words} launcher.mpi_args=[--mca,btl,self]"))
    assert " --host a:2,b:2 -x PATH -x NCCL_DEBUG=1 " in mpirun
    assert mpirun.endswith(" --mca btl self")


def test_an_mpi_key_is_not_ignored_with_one_gpu():
    mpirun, _ = split_mpirun(command(f"{MI100} launcher.bind_to=numa"))
    assert mpirun.startswith("mpirun -n 1 --tag-output --bind-to numa")
