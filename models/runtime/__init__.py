"""Running ONNX files: sessions, CUDA detection, quantization and the conversion cache."""
