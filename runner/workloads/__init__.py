"""The code under measurement. It runs in a worker process, in any runtime."""
