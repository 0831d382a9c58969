"""A launcher written against the public API alone. Its program does what `launcher.script` says.

The script sees `batch`, `seq` and `precision`, and may set `rate`, the throughput: 100 x batch.
"""

import sys
from dataclasses import dataclass

from runner import Command, Measurement, Metric, Need


@dataclass(frozen=True)
class Toy:
    script: str = ""
    preparation: str = ""
    needs_file: str | None = None

    def needs(self, job):
        return [Need("file", self.needs_file, "the toy's data")] if self.needs_file else []

    def prepare(self, job, cache):
        return [Command((sys.executable, "-c", self.preparation))] if self.preparation else []

    def command(self, job, folder):
        values = (job.batch_size, job.seq_len, job.precision)
        program = (
            f"batch, seq, precision = {values}\nrate = 100 * batch\n{self.script}\nprint(rate)"
        )
        return Command((sys.executable, "-S", "-c", program))

    def read(self, job, folder):
        rate = float((folder / "stdout.log").read_text().split()[-1])
        return Measurement({"throughput": Metric(rate, "samples/s", "higher")})
