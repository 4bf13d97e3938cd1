"""The tables and pictures of `compare`."""
