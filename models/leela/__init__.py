"""Leela Chess Zero networks, as `lc0 leela2onnx` exports them."""
