# Fine-tuning throughput of BERT with a span head, as for SQuAD.
defaults: [squad_infer, _self_]

launchers:
  engines:
    task: train
    optimizer: AdamW
    learning_rate: 3e-5
    timeout: 7200

  poprun:
    batch_size: 4
    replicas: 16
    application:
      script: squad_training.py
      flags:
        grad_accumulation * replicas * batch_size: --global_batch_size
