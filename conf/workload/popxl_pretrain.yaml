# Pretraining throughput of Graphcore's PopXL BERT, on constant inputs.
defaults: [squad_train, _self_]
launcher: poprun

launchers:
  engines:
    head: pretrain

  poprun:
    seq_len: 128
    batch_size: 8
    application:
      script: pretraining.py
