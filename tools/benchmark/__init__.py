"""Compares Corbel with ONNX Runtime, CLBlast and tinygrad on real models: `tools/dev bench`."""
