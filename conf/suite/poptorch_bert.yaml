# Graphcore's PopTorch BERT tests: does it start, and does it learn?
hardware: ipu_pod16
workload: bert_convergence
cases:
  - {name: help, workload: poptorch_help}
  - {name: tiny, replicas: [1, 2], embedding_serialization: [3, 1]}
  - name: loss_scaling
    replicas: 2
    embedding_serialization: [3, 1]
    loss_scale: 1
    auto_loss_scale: true
  - name: base
    preset: pretrain_base_3L_128_single
    steps: 150
    replicas: 4
    input_files: ${paths.graphcore_examples}/nlp/bert/pytorch/data/wikipedia/128/wiki_042.tfrecord
    timeout: 21600
    checks:
      - {metric: loss, trend: falls}
      - {metric: mlm_accuracy, trend: rises}
      - {metric: loss, last: 1, above: 3.2, below: 3.5}
