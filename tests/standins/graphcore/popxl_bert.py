"""Stands in for whichever PopXL BERT script it is named after. A run takes 1/32 s, it says."""

import argparse
import os
import sys
from pathlib import Path

from faults import FAULT, misbehave

SQUAD = ["large", "base", "tiny"]
script = Path(__file__).resolve()
presets, micro, total, parallel = {
    "squad_inference": (SQUAD, 16, None, 1),
    "squad_training": (SQUAD, 4, 128, 16),
    "pretraining": (["large_128", "large_512", "base_128", "base_512", "tiny"], 8, 2048, 16),
}[script.stem]

parser = argparse.ArgumentParser()
parser.add_argument("--config", choices=presets)
for name in ("layers", "hidden_size", "heads", "sequence_length", "vocab_size"):
    parser.add_argument(f"--{name}", type=int)
parser.add_argument("--max_positional_length", type=int)
parser.add_argument("--micro_batch_size", type=int, default=micro)
parser.add_argument("--global_batch_size", type=int, default=total)
parser.add_argument("--data_parallel", type=int, default=parallel)
parser.add_argument("--device_iterations", type=int, default=1)
parser.add_argument("--log_level")
args = parser.parse_args()

assert Path.cwd() == script.parent, "run it from its own directory"
assert str(script.parent) in os.environ["PYTHONPATH"].split(os.pathsep), "not on PYTHONPATH"
if total:
    assert args.data_parallel > 1
    assert args.global_batch_size % (args.data_parallel * args.micro_batch_size) == 0
    samples = args.device_iterations * args.global_batch_size
else:
    assert args.data_parallel == 1
    samples = args.micro_batch_size
if FAULT != "flaky" or script.stem == "pretraining":
    misbehave()

stamp = "2023-05-02 10:00:41 INFO:"
rate = float("nan") if FAULT == "nan" else samples * 32
print(f"{stamp} popxl IR construction duration: 0.12 mins", file=sys.stderr)
if FAULT != "silent":
    print(f"{stamp} Duration: 3.125e-02 s throughput: {rate:6.1f} samples/sec ", file=sys.stderr)
