"""ONNX Runtime's Python API, on Corbel's."""
