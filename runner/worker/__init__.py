"""Inside a worker process, in any runtime: the protocol, timing loops, ranks and the cache."""
