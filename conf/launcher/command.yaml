# Any program, with metrics read from its output or from a JSON file.
_target_: runner.launchers.command.AnyCommand
