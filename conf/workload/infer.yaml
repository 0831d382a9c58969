# Inference latency and throughput of any model, with its own head.
launcher: ort_session
model: bert_tiny
task: infer
head: own
timeout: 1800
