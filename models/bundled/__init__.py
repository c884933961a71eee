"""The network that ships with Oneply, and any other made by `oneply train`."""

from pathlib import Path

BUNDLED_WEIGHTS = Path(__file__).with_name("bundled.onnx")
