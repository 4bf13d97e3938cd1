"""The HTTP service and the operator's screen."""
