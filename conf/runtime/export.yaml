# PyTorch, to export a checkpoint to ONNX where your Python can't.
packages: [torch==2.13.*, transformers, onnx]  # Later releases may drop the exporter that traces.
torch_backend: auto
