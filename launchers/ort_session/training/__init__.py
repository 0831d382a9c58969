"""BERT training: the graphs of a step, its data, and the worker that runs it."""
