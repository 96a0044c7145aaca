"""Checks Corbel on a real GPU. `pack` and `here` make a pack; `packed` is the program in it."""
