"""Benchmarks of locating and measuring."""
