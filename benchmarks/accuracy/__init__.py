"""Measures every op and gradient against the bounds of docs/numerics.md."""
