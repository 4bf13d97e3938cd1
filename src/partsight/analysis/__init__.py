"""Comparing detectors, and looking inside one."""
