# Inference latency and throughput, on generated inputs.
launcher: ort_session
model: bert_tiny
task: infer
timeout: 1800
