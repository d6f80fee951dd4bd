"""Record steps on this machine: each task runs in a process of its own."""
