"""Random graphs that hunt for wrong results: `tools/dev hunt`."""
