# Does a small BERT learn? Pretraining, judged on its loss and accuracy.
defaults: [bert_train, _self_]
launcher: poprun
checks:
  - {metric: loss, trend: falls}
  - {metric: mlm_accuracy, trend: rises}
  - {metric: mlm_accuracy, last: 10, above: 0.85}

launchers:
  poprun:
    model: null  # The preset is the model.
    preset: demo_tiny_128
    data: pretraining
    steps: 360
