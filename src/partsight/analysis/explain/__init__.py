"""The pictures of `explain`."""
