"""The program in a pack. It needs only Python's own library, and PyTorch for that comparison."""
