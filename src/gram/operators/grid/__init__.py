"""Operators whose tensors have the shape of a square grid: the arms of the original study, and users' own."""
