# Does Graphcore's PopTorch BERT start? Asks for its help, with no IPU.
launcher: poprun
timeout: 300
checks:
  - {output: '^usage: PopTorch BERT \[-h\]'}

launchers:
  poprun:
    launcher.offline: true
    application:
      folder: ${paths.graphcore_examples}/nlp/bert/pytorch
      script: run_pretraining.py
      modules: [poptorch]
      args: [--help, --wandb, "false", --disable-progress-bar]
