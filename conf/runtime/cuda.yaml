# The newest ONNX Runtime for NVIDIA GPUs, with its CUDA and cuDNN libraries.
packages:
  - onnxruntime-gpu[cuda,cudnn]
