"""Networks: a position goes in, and a win probability for each legal move comes out."""

import os

# ONNX Runtime uploads telemetry unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
