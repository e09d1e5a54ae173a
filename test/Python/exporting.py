"""Gives PyTorch code to torch-mlir."""

import pytest


def export(function, inputs, owner=None, dynamic=None) -> str:
    """Returns `function` as @main, in linalg. `owner` has its constant weights."""
    torch = pytest.importorskip("torch")
    fx = pytest.importorskip("torch_mlir.fx", reason="needs torch-mlir")

    class Module(torch.nn.Module):
        def forward(self, *arguments):
            return function(*arguments)

    module = Module()
    module.owner = owner
    options = {"dynamic_shapes": dynamic and (tuple(dynamic),)}
    return str(
        fx.export_and_import(
            module, *inputs, output_type="linalg-on-tensors", **options
        )
    )
