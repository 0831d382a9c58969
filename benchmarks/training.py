"""Our BERT training step against the same in eager PyTorch: agreement, speed and memory.

It needs PyTorch and transformers. Name `small` or `base` to measure only that model.
"""

import multiprocessing
import re
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from ratios import report, sized, take_turns

from launchers.ort_session.messages import SessionSettings
from launchers.ort_session.training.layout import Summary
from runner.models.messages import Dimensions
from runner.tasks.train.messages import Recipe

# Each with its target against PyTorch, and its number of rounds.
MODELS = {
    "small": (Recipe(Dimensions(4, 256, 4, 1024, 30528, 512), "pretrain", 8, 128, 20), 1.5, 15),
    "base": (Recipe(Dimensions(12, 768, 12, 3072, 30528, 512), "pretrain", 4, 128, 20), 1.1, 5),
}
TOY = Recipe(Dimensions(1, 32, 4, 64, 128, 16), "pretrain", 2, 16, 2)
MODELS = sized(MODELS, {"toy": (TOY, 0, 1)})
RATE, SQUARE = 1e-4, sized(2048, 64)
Work = Callable[[], object]
_work: Work


def batch_for(recipe: Recipe) -> dict[str, np.ndarray]:
    rng, samples = np.random.default_rng(0), recipe.batch_size
    tokens, slots = (samples, recipe.seq_len), (samples, recipe.max_predictions)
    lengths = rng.integers(recipe.seq_len // 2, recipe.seq_len, (samples, 1))
    return {
        "input_ids": rng.integers(0, recipe.size.vocab, tokens),
        "token_type_ids": rng.integers(0, 2, tokens),
        "attention_mask": (np.arange(recipe.seq_len) < lengths).astype(np.int64),
        "masked_positions": rng.integers(0, lengths, slots),
        "masked_ids": rng.integers(0, recipe.size.vocab, slots),
        "masked_weights": np.ones(slots, np.float32),
        "next_sentence": rng.integers(0, 2, samples),
    }


def ours(recipe: Recipe, folder: Path, threads: int) -> Work:
    from launchers.ort_session.training.trainer import Trainer

    trainer = Trainer(folder, recipe, SessionSettings("cpu", threads=threads), seed=0)
    return partial(trainer.step, [batch_for(recipe)], RATE)


def pytorch(recipe: Recipe, folder: Path, threads: int) -> Work:
    import torch
    from torch_bert import TorchTrainer

    torch.set_num_threads(threads)
    return partial(TorchTrainer(recipe).step, batch_for(recipe), RATE)


def product(recipe: Recipe, folder: Path, threads: int) -> Work:
    """One large product in ONNX Runtime, with its right side packed ahead: the best case."""
    import onnxruntime as ort

    from runner.models.graph import Graph

    graph, x = Graph(), np.ones((SQUARE, SQUARE), np.float32)
    y = graph.op("MatMul", graph.input("x", np.float32, x.shape), graph.parameter("w", x))
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = ort.InferenceSession(graph.model({y: x.shape}).SerializeToString(), options)
    return partial(session.run, None, {"x": x})


def start(side: Callable[..., Work], *arguments: object) -> None:
    global _work
    _work = side(*arguments)
    _work()


def time_s() -> float:
    time.sleep(0.05)  # Until the last side's threads have stopped spinning.
    started = time.perf_counter()
    _work()
    return time.perf_counter() - started


def peak_mib() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def race(name: str, folder: Path, threads: int) -> None:
    """Each side has a process of its own, so that its peak memory is its own."""
    recipe, target, rounds = MODELS[name]
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        pools = {}
        for side in (ours, pytorch, product):
            pools[side.__name__] = pool = stack.enter_context(ProcessPoolExecutor(1, spawn))
            pool.submit(start, side, recipe, folder, threads).result()
        turns = {side: lambda p=pool: p.submit(time_s).result() for side, pool in pools.items()}
        times = take_turns(turns, rounds)
        peaks = [[pools[side].submit(peak_mib).result()] for side in ("ours", "pytorch")]

    def rates(side: str, amount: float) -> list[float]:
        return [amount / seconds for seconds in times[side]]

    label, samples = f"{name}, {threads} thread(s)", recipe.batch_size
    speeds = rates("ours", samples), rates("pytorch", samples)
    report(f"{label}, speed over PyTorch's", *speeds, "samples/s", f">= {target}")
    gflop = Summary.load(folder).flops_per_sample * samples / 1e9
    speeds = rates("ours", gflop), rates("product", 2 * SQUARE**3 / 1e9)
    report(f"{label}, FLOP/s over a bare product's", *speeds, "GFLOP/s", ">= 0.7")
    report(f"{label}, peak memory over PyTorch's", *peaks, "MiB", "<= 1.2")


def compare(name: str, folder: Path) -> None:
    """Logits, gradients and one update from the same weights, without dropout."""
    import onnxruntime as ort
    from torch_bert import TorchTrainer

    from launchers.ort_session.training import forward, graphs
    from launchers.ort_session.training.trainer import Trainer

    recipe = replace(MODELS[name][0], dropout=0)
    batch, theirs = batch_for(recipe), TorchTrainer(recipe)
    graphs.build(recipe, folder)
    trainer = Trainer(folder, recipe, SessionSettings("cpu"), 0, theirs.weights())
    before = trainer.weights()

    model = forward.build(recipe)
    session = ort.InferenceSession(model.graph.model({model.logits: None}).SerializeToString())
    unused = {"sample_share": 1, "loss_scale": 1, "masked_shares": batch["masked_weights"]}
    feed = batch | before | {key: np.array(value, np.float32) for key, value in unused.items()}
    (logits,) = session.run(None, {each.name: feed[each.name] for each in session.get_inputs()})

    def error(a: dict[str, np.ndarray], b: dict[str, np.ndarray]) -> float:
        gap = sum(np.square(a[key] - b[key]).sum(dtype=np.float64) for key in a)
        return (gap / sum(np.square(b[key]).sum(dtype=np.float64) for key in a)) ** 0.5

    def moves(after: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {key: after[key] - before[key] for key in before}

    trainer.step([batch], 0.01)
    errors = {"logits": error({"": logits}, {"": theirs.backward(batch)})}
    errors["gradients"] = error(trainer.gradients(), theirs.gradients())
    theirs.update(0.01)
    errors["update"] = error(moves(trainer.weights()), moves(theirs.weights()))
    print(f"{name}, relative error:", ", ".join(f"{k} {v:.1e}" for k, v in errors.items()))
    if max(errors.values()) > 1e-3:
        raise SystemExit("the two sides do not compute the same step")


def main() -> None:
    from launchers.ort_session.training import graphs

    for name in sys.argv[1:] or MODELS:
        with tempfile.TemporaryDirectory() as folder:
            compare(name, Path(folder))
            graphs.build(MODELS[name][0], Path(folder))
            for threads in sized((1, 2), (1,)):
                race(name, Path(folder), threads)


if __name__ == "__main__":
    main()
