"""Turns a program and the shapes of a call into MLIR, and the shapes of its results."""
