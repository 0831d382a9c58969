"""A real Slurm on loopback, with one node in the partitions `main`, `other` and `brief`."""

import getpass
import os
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.execute.programs import wait_for

PROGRAMS = ("munged", "mungekey", "slurmctld", "slurmd", "sbatch")

CONF = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={root}/munge.socket
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/spool
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=ALL Default=YES
PartitionName=other Nodes=ALL
PartitionName=brief Nodes=ALL MaxTime=1
"""


@contextmanager
def cluster():
    """Yields the path for SLURM_CONF."""
    with ExitStack() as stack:
        # Not under pytest's folder: munged wants a short path that everyone may enter.
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        root.chmod(0o755)
        host = socket.gethostname().partition(".")[0]
        conf = root / "slurm.conf"
        conf.write_text(CONF.format(root=root, host=host, user=getpass.getuser(), ports=_ports()))
        env = {**os.environ, "SLURM_CONF": str(conf)}

        def ask(*argv):
            return subprocess.run(argv, env=env, capture_output=True, text=True).stdout

        def start(*argv):
            log = stack.enter_context((root / f"{argv[0]}.log").open("w"))
            daemon = stack.enter_context(subprocess.Popen(argv, env=env, stdout=log, stderr=log))
            stack.callback(daemon.terminate)

        ask("mungekey", "-c", "-k", root / "munge.key")
        files = [f"--{kind}-file={root}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={root}/munge.socket", *files)
        wait_for((root / "munge.socket").exists)
        (root / "state").mkdir()
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", host)
        wait_for(lambda: ask("sinfo", "-h", "-p", "main", "-o", "%t").strip() == "idle")
        try:
            yield conf
        finally:
            ask("scancel", f"--user={os.getuid()}")
            wait_for(lambda: not ask("squeue", "-h"))


def _ports():
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]
