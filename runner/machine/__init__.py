"""What this machine has: cores, memory, devices and runtimes."""
