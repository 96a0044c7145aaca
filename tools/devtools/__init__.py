"""The commands of tools/dev, and what the tests, the demo and the benchmark share."""
