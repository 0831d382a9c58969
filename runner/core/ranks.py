"""How many of a job's processes share one machine's cores."""

from runner.core.job import Job


def ranks_per_host(job: Job) -> int:
    hosts = job.launcher_options.get("hosts")
    count = len(hosts) if hosts and isinstance(hosts, list | tuple) else 1
    return max(1, max(job.replicas, job.instances) // count)
