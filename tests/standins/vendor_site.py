"""A site with the stand-in for onnxruntime_training_bert, its model and its data."""

import shlex
import struct
import sys
from dataclasses import dataclass
from pathlib import Path

from onnx import TensorProto, helper

STANDIN = Path(__file__).with_name("onnxruntime_training_bert")
GRAPH = (
    "nv/bert-large/"
    "bert-large-uncased_L_24_H_1024_A_16_V_30528_S_512_Dp_0.1_optimized_layer_norm_opset12"
)


@dataclass(frozen=True)
class Site:
    binary_dir: Path
    data_root: Path
    model_root: Path

    @property
    def overrides(self):
        return [f'paths.{name}="{folder}"' for name, folder in vars(self).items()]


def vendor_site(root, monkeypatch=None, shards=2, **knobs):
    """Fills `root`. Given a monkeypatch, it also sets RUNNER_BINARY_DIR and its kin."""
    root = Path(root).absolute()
    site = Site(build(root / "bin", **knobs), root / "data", root / "models")
    graph = site.model_root / f"{GRAPH}.onnx"
    graph.parent.mkdir(parents=True, exist_ok=True)
    graph.write_text("a training graph")
    for seq_len, predictions in [(128, 20), (512, 80)]:
        for part in ("train", "test"):
            folder = site.data_root / f"{seq_len}/books_wiki_en_corpus/{part}"
            write_shards(folder, seq_len, predictions, shards)
    if monkeypatch:
        for name, folder in vars(site).items():
            monkeypatch.setenv(f"RUNNER_{name.upper()}", str(folder))
    return site


def build(binary_dir, **knobs):
    """One build of the binary. `throughput=236` fixes STANDIN_THROUGHPUT for this build alone."""
    binary = Path(binary_dir).absolute() / STANDIN.name
    binary.parent.mkdir(parents=True, exist_ok=True)
    variables = [f"STANDIN_{name.upper()}={value}" for name, value in knobs.items()]
    words = ["env", *variables, sys.executable, "-IS", str(STANDIN)]
    binary.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    binary.chmod(0o755)
    return binary.parent


def write_shards(folder, seq_len, predictions, count=2):
    """Shards of one sample each."""
    lengths = {
        **dict.fromkeys(["input_ids", "segment_ids", "input_mask"], seq_len),
        **dict.fromkeys(["masked_lm_positions", "masked_lm_ids"], predictions),
        "next_sentence_label": 1,
    }
    tensors = [helper.make_tensor(k, TensorProto.INT64, [n], [0] * n) for k, n in lengths.items()]
    sample = _sized(b"".join(_sized(tensor.SerializeToString()) for tensor in tensors))
    Path(folder).mkdir(parents=True, exist_ok=True)
    for index in range(count):
        Path(folder, f"shard_{index}.pb").write_bytes(sample)


def _sized(data):
    return struct.pack("<I", len(data)) + data
