"""The one supervisor of process trees: limits, logs, signals and device locks."""
