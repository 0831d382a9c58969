"""Stands in for the dataloader benchmark: 1000 images/s an instance, and 100 on the first pass."""

import argparse
import sys
from pathlib import Path

import poptorch  # noqa: F401
from faults import FAULT, INSTANCE, INSTANCES, misbehave

parser = argparse.ArgumentParser()
DATA = ["imagenet", "real", "generated", "synthetic", "cifar10"]
parser.add_argument("--data", choices=DATA, default="imagenet")
parser.add_argument("--imagenet-data-path", default="/localdata/datasets/imagenet-raw-data")
parser.add_argument("--micro-batch-size", type=int, default=1024)
parser.add_argument("--iterations", type=int, default=2)
parser.add_argument("--dataloader-worker", type=int, default=32)
parser.add_argument("--disable-async-loading", action="store_true")
parser.add_argument("--dataloader-rebatch-size", type=int)
parser.add_argument("--normalization-location", choices=["host", "ipu"], default="host")
parser.add_argument("--eight-bit-io", action="store_true")
args = parser.parse_args()

Path("logs/resnet50").mkdir(parents=True, exist_ok=True)
if args.data == "imagenet":
    list(Path(args.imagenet_data_path, "train").iterdir())
elif args.data != "cifar10" and args.iterations < INSTANCES:
    raise ZeroDivisionError("integer division or modulo by zero")
misbehave()

for n in range(args.iterations):
    print("\r 50%|#####     | 1/2\r100%|##########| 2/2", end="", file=sys.stderr, flush=True)
    rate = float("nan") if FAULT == "nan" else INSTANCES * (1000 if n else 100)
    if INSTANCE == 0:
        # In two writes, so that Open MPI may put a tag between them.
        print("[INFO] Throughput of the iteration:", end="", flush=True)
        print(f"{rate:.1f} img/sec", flush=True)
