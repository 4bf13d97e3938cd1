"""Benchmarks of a station on loopback. They need Linux and the `test` extra."""
