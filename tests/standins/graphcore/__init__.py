"""A Poplar SDK and a graphcore/examples checkout, imitated from their documented behaviour.

STANDIN_FAULT in an application's environment picks a misbehaviour; see site/faults.py.
"""

import os
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).parent
SCRIPTS = {
    "nlp/bert/pytorch/run_pretraining.py": "run_pretraining.py",
    "nlp/bert/popxl/squad_inference.py": "popxl_bert.py",
    "nlp/bert/popxl/squad_training.py": "popxl_bert.py",
    "nlp/bert/popxl/pretraining.py": "popxl_bert.py",
    "vision/cnns/pytorch/datasets/host_benchmark.py": "host_benchmark.py",
}


def install(monkeypatch, root):
    """Enables the SDK, and returns its interpreter. The checkout is `root / "examples"`."""
    examples, programs = root / "examples", root / "bin"
    for name, source in SCRIPTS.items():
        (examples / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(HERE / source, examples / name)
    add_shard(examples / "nlp/bert/pytorch/data/sample.tfrecord")
    shutil.copytree(HERE / "site", root / "site")
    programs.mkdir()
    for name, words in {"sdk-python": "", "poprun": f'"{HERE / "poprun.py"}"'}.items():
        (programs / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" -S {words} "$@"\n')
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(root / "site"))
    monkeypatch.setenv("POPLAR_SDK_ENABLED", "/opt/poplar_sdk-3.4.0/poplar-3.4.0")
    monkeypatch.setenv("RUNNER_GRAPHCORE_EXAMPLES", str(examples))
    return programs / "sdk-python"


def add_shard(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    path.with_suffix(".index").touch()
