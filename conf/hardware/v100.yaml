# NVIDIA V100 with 16 GiB.
name: V100_16G
vendor: nvidia
match: V100
memory_gib: 16
devices: 1
provider: cuda
runtime: cuda12
workloads:
  bert_train:
    launcher: ort_training_bert
    model: bert_large
    cases:
      - {precision: fp16, seq_len: 128, batch_size: 76, max_predictions: 20}
      - {precision: fp16, seq_len: 512, batch_size: 11, max_predictions: 80}
      - {precision: fp32, seq_len: 128, batch_size: 39, max_predictions: 20}
      - {precision: fp32, seq_len: 512, batch_size: 6, max_predictions: 80}
