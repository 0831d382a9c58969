# The last ONNX Runtime that builds gradient graphs, for the CPU, on Python 3.11.
python_version: "3.11"
packages:
  - onnxruntime-training-cpu==1.19.2
  - onnx==1.17.0
  - numpy==1.26.4
