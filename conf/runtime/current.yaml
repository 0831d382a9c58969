# The interpreter that runs the runner.
packages: []
