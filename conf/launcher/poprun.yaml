# A Graphcore application under the Poplar SDK, through poprun when it has several instances.
_target_: runner.launchers.poprun.Poprun
