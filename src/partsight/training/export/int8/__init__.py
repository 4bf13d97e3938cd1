"""Quantising a graph, and rewriting it for ONNX Runtime's integer kernels."""
