# PyTorch, eager or compiled, in a worker process of our own.
_target_: runner.launchers.torch.Torch
