"""The HTML report: how good a model is, what would help, and its mistakes."""
