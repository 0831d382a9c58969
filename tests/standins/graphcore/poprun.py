"""Stands in for poprun, over the real Open MPI. Every instance runs here, whatever --host says."""

import argparse
import os
import shlex
import subprocess
import sys

SWITCH = {"choices": ["yes", "no", "1", "0"]}
parser = argparse.ArgumentParser("poprun", allow_abbrev=False)
for name in ("num-replicas", "num-instances", "ipus-per-replica", "num-ilds"):
    parser.add_argument(f"--{name}", type=int, default=1)
for name in ("vipu-server-port", "vipu-server-timeout", "only-output-from-instance"):
    parser.add_argument(f"--{name}", type=int)
for name in ("vipu-server-host", "vipu-partition", "vipu-allocation", "executable-cache-path"):
    parser.add_argument(f"--{name}")
for name in ("process-placement", "sync-type", "host-subnet"):
    parser.add_argument(f"--{name}")
for name in ("update-partition", "reset-partition", "remove-partition", "print-topology"):
    parser.add_argument(f"--{name}", **SWITCH)
for name in ("offline-mode", "allow-run-as-root"):
    parser.add_argument(f"--{name}", **SWITCH)
for name in ("mpi-global-args", "mpi-local-args"):
    parser.add_argument(f"--{name}", action="append", default=[])
parser.add_argument("-H", "--host", default="localhost")
parser.add_argument("-v", action="count")
parser.add_argument("program", nargs=argparse.REMAINDER)
args = parser.parse_args()
if args.num_replicas % args.num_instances or args.num_instances % len(args.host.split(",")):
    parser.error("replicas and instances must be shared evenly")

local = shlex.split(" ".join(args.mpi_local_args))
exported = [local[n + 1] for n, word in enumerate(local) if word == "-x"]
# As on another host, an instance sees only what is forwarded.
kept = ["PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "HOME", *exported]
env = {name: os.environ[name] for name in kept if name in os.environ}
env["POPDIST_NUM_TOTAL_REPLICAS"] = str(args.num_replicas)
env["POPDIST_NUM_IPUS_PER_REPLICA"] = str(args.ipus_per_replica)
env["POPDIST_NUM_LOCAL_REPLICAS"] = str(args.num_replicas // args.num_instances)

mpirun = ["mpirun", "--tag-output", "--oversubscribe", "--bind-to", "none"]
mpirun += ["--allow-run-as-root"] if args.allow_run_as_root in ("yes", "1") else []
mpirun += shlex.split(" ".join(args.mpi_global_args))
child = subprocess.Popen([*mpirun, "-np", str(args.num_instances), *local, *args.program], env=env)
print(f"09:15:02.204 1 POPRUN [I] Waiting for mpirun (PID {child.pid})", flush=True)
sys.exit(child.wait())
