# An ONNX Runtime session in a worker process of our own.
_target_: runner.launchers.ort_session.OrtSession
