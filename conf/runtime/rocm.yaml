# The last ONNX Runtime with the ROCm provider for AMD GPUs. ROCm must be on the machine.
packages:
  - onnxruntime-rocm==1.22.2.*
