"""Benchmarks of how often a verdict is wrong."""
