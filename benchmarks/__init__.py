"""Run each benchmark from the clone's root, as `python -m benchmarks.GROUP.NAME`."""
