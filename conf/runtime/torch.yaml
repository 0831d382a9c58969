# PyTorch, to measure its DataLoader with workload.loader=torch.
packages: [torch, numpy, pillow]
