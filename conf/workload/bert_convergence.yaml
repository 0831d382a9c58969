# Does a small BERT learn? Pretraining, judged on its loss and accuracy.
defaults: [bert_train, _self_]
checks:
  - {metric: loss, trend: falls}
  - {metric: mlm_accuracy, trend: rises}
  - {metric: mlm_accuracy, last: 10, above: 0.85}

launchers:
  engines:
    steps: 360
    seq_len: 16
    batch_size: 8
    samples: 32  # Few enough to learn by heart.
    learning_rate: 2e-2
    warmup_mode: Linear
    warmup_ratio: 0.1

  poprun:
    model: null  # The preset is the model.
    preset: demo_tiny_128
    data: pretraining
    steps: 360
