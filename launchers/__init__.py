"""One module per way of starting a job. A launcher starts no process and gives no verdict."""
