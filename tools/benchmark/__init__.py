"""Compares Corbel with ONNX Runtime on real models: `tools/dev bench`."""
