"""Benchmarks of the default detector's accuracy and speed."""
