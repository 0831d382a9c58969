"""From a `model` setting to a file that a worker can load. Runs in the runner's own interpreter.

Importing `onnx` or NumPy takes longer than all else on a cache hit, so the programs here import
them only on a miss.
"""
