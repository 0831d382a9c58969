"""From a `model` setting to a file that a worker can load. Runs in the runner's own interpreter.

Importing `onnx` takes longer than all else on a cache hit, so the two programs here, `obtain`
and `convert`, import the modules that need it only on a miss.
"""
