"""Benchmarks of label formats, splits and metrics."""
