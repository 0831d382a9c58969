# The last ONNX Runtime with the ROCm provider for AMD GPUs. ROCm 7 must be on the machine.
packages:
  - onnxruntime-rocm==1.22.2.*
  - numpy  # The wheel imports it without declaring it.
