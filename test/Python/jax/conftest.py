"""Fixtures for the tests of `act_mlir.jax`."""

import importlib.util
import os

import pytest

if importlib.util.find_spec("jaxlib") is None:
    collect_ignore_glob = ["test_*.py"]

# JAX reads these when it starts. The GPU is shared with other tests.
os.environ["JAX_NUM_CPU_DEVICES"] = "4"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


@pytest.fixture
def devices(device):
    """JAX's devices of one kind, of which the first is the default."""
    import jax

    try:
        found = jax.devices(device)
    except RuntimeError:
        pytest.skip("JAX lacks its CUDA plugin")
    with jax.default_device(found[0]), jax.default_matmul_precision("highest"):
        yield found
