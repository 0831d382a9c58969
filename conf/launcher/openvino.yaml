# OpenVINO on the CPU, from an ONNX file, in a worker process of our own.
_target_: runner.launchers.openvino.OpenVino
