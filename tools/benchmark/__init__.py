"""Compares Corbel with other engines on real models: `tools/dev bench`."""
