"""Makes a job ready: preflight, its runtime, its preparation steps, and the dry run."""
