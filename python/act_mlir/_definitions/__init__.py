"""Which ops each built-in function stands for, in PyTorch and in JAX alike."""
