"""What is measured. Each task has its keys, messages, worker and metrics, and names no engine."""
