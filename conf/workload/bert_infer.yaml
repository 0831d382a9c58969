# As infer, but a BERT checkpoint is timed without its head.
launcher: ort_session
model: bert_tiny
task: infer
timeout: 1800
