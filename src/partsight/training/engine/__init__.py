"""The training loop, with its budget, checkpoints and devices."""
