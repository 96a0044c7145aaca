"""The parts of `corbel verify`."""
