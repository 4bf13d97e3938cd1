"""Benchmarks of the commands, the sources of frames and the installation."""
