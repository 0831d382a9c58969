# AMD Instinct MI100 with 32 GiB.
name: MI100_32G
vendor: amd
match: MI100
memory_gib: 32
devices: 1
provider: rocm
runtime: rocm
workloads:
  bert_train:
    launcher: ort_training_bert
    model: bert_large
    cases:
      - {precision: fp16, seq_len: 128, batch_size: 128, max_predictions: 20, expect: {throughput: 240}}
