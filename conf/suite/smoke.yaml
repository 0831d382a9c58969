# Does each workload run? All that work on a CPU, at a toy size.
cases:
  - &toy
    workload: bert_infer
    model: bert_tiny
    model.vocab: 128
    model.positions: 8
    seq_len: 8
    batch_size: 2
    measure.iterations: 10
  - {<<: *toy, workload: squad_infer}
  - {<<: *toy, workload: squad_train}
  - {<<: *toy, workload: bert_train, grad_accumulation: 8}
  - {<<: *toy, workload: bert_convergence, samples: 8, steps: 150, measure.iterations: null}
  - {workload: dataloader, samples: 32, batch_size: 8}
