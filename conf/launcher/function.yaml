# Any Python function, timed in a worker process of our own.
_target_: runner.launchers.function.Function
