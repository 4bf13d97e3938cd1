"""The station that a line runs."""
