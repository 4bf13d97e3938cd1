"""Benchmarks of the two papers' methods."""
