# PyTorch and transformers, for launcher=torch.
packages: [torch, transformers, numpy]
torch_backend: auto  # The build for this machine's GPU, or else the small one for CPUs.
