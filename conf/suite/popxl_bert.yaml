# Graphcore's PopXL BERT tests: does each script run, at a toy size?
hardware: ipu_pod16
model: bert_tiny
model.vocab: 128
model.positions: 8
seq_len: 8
batch_size: 2
checks:
  - {output: Duration}
cases:
  - {name: squad_inference, workload: squad_infer, device_iterations: 10}
  - {name: squad_training, workload: squad_train, replicas: 2}
  # A global batch of 16. It is known to be flaky.
  - {name: pretraining, workload: popxl_pretrain, replicas: 2, grad_accumulation: 4, retries: 1}
