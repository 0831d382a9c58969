# ONNX Runtime for AMD GPUs through MIGraphX. ROCm and MIGraphX must be on the machine.
packages:
  - onnxruntime-migraphx
