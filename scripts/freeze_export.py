"""Writes an exported program, by which later versions are held to this release.

    python scripts/freeze_export.py FOLDER

FOLDER gets export.pt2, and export.pt with its inputs and results. Use the oldest
PyTorch that is supported, since later ones load what it writes and not the reverse.
The results' names are as in test/Artifact/Inputs/run_release.py.
"""

import sys
from pathlib import Path

import torch
from torch import Tensor, func
from torch.fx.experimental.proxy_tensor import make_fx

import act_mlir.torch as act


@act.fuse
def geglu(x: Tensor, bias: Tensor, up: Tensor) -> Tensor:
    return act.gelu(x + bias) * up


@act.fuse
def arithmetic(x: Tensor, y: Tensor, factor: float) -> tuple[Tensor, Tensor]:
    """Has literals, a number, conversions, comparisons and both kinds of split."""
    first, second = x.chunk(2, dim=-1)
    chosen = torch.where(first > second, -first, second.abs()).float() * factor
    bounded = (y[..., ::2] - y[..., 1::2]).clamp(-1.5, float("inf")).relu()
    return chosen.to(x.dtype), bounded.square()


@act.fuse
def join(
    x: Tensor, gate: Tensor, branch: Tensor, scale: Tensor
) -> tuple[Tensor, Tensor]:
    x = act.gated_residual(x, gate, branch)
    return x, act.layer_norm_modulate(x, scale, gate)


@act.fuse
def norm_and_quantize(x: Tensor) -> tuple[Tensor, Tensor]:
    return act.quantize(act.rms_norm(x), 32, column_major_scales=True)


def call_everything(
    x: Tensor, up: Tensor, wide: Tensor, row: Tensor, weight: Tensor, counts: Tensor
) -> dict[str, Tensor]:
    def total(x: Tensor, weight: Tensor) -> Tensor:
        return (act.layer_norm(x, weight) * wide).sum()

    def slope(x: Tensor) -> Tensor:
        return func.grad(lambda x: act.silu(x).sum())(x).sum()  # type: ignore[no-any-return]

    live = (
        torch.zeros_like(x, dtype=torch.float8_e4m3fn),
        torch.zeros_like(wide[..., :2]),
    )
    results = {
        "maps_golu": act.golu(x, 1.5, 0.75, 1.25),
        "maps_gelu": act.gelu(wide.double(), "tanh"),
        "maps_in_place": act.gelu_(x.clone()),
        "maps_gelu_backward": act.gelu_backward(up, x),
        "maps_silu": act.silu(wide),
        "maps_silu_mul": act.silu_mul(x, up, rounding="eager"),
        "maps_gelu_mul": act.gelu_mul(x.half(), up.half()),
        "maps_silu_and_mul": act.silu_and_mul(x),
        "maps_gelu_tanh_and_mul": act.gelu_tanh_and_mul(x),
        "maps_clamp": act.silu_and_mul_with_clamp(x, up, 1.5),
        "maps_swigluoai": act.swigluoai_and_mul(x),
        "maps_modulate": act.modulate(x, row, row),
        "maps_geglu": geglu(wide, weight, up),
        "maps_gate_quantized": act.silu_and_mul_quant(x, 32, limit=7.0),
        "maps_vmap": torch.vmap(act.silu_mul, (0, None))(wide, weight),
        "maps_jvp": func.jvp(act.gelu, (wide,), (up.float(),))[1],
        "maps_second_derivative": func.grad(slope)(wide),
        "bits_arithmetic": arithmetic(x, wide, 0.3),
        "bits_tokens": act.quantize(x, dtype=torch.float8_e5m2, floor=0.5),
        "bits_groups": act.quantize(x, 32, power_of_two=True, column_major_scales=True),
        "bits_given_scale": act.quantize(x, scale=row[:, None, :1].abs())[0],
        "bits_live_rows": act.quantize(x, 32, counts=counts, out=live),
        "sums_layer_norm": act.layer_norm(x, weight, weight, eps=1e-5),
        "sums_rms_norm_modulate": act.rms_norm_modulate(wide, row, weight=weight),
        "sums_join": join(wide, row, up, -row),
        "sums_norm_quantized": norm_and_quantize(wide),
        "sums_gradients": func.grad(total, (0, 1))(up.float(), weight),
        "sums_per_sample": torch.vmap(func.grad(total, 1), (0, None))(
            torch.stack([wide, up.float()]), weight
        ),
    }
    return {
        f"{name}_{place}": tensor
        for name, value in results.items()
        for place, tensor in enumerate(value if isinstance(value, tuple) else [value])
    }


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    torch.manual_seed(0)
    x, up, wide = (2 * torch.randn(2, 3, 64) for _ in range(3))
    row, weight = torch.randn(2, 64), torch.randn(64)
    counts = torch.tensor([3, 1], dtype=torch.int32)
    inputs = (x.bfloat16(), up.bfloat16(), wide, row, weight, counts)

    # Tracing first turns the transforms into calls whose programs note them.
    exported = torch.export.export(make_fx(call_everything)(*inputs), inputs)
    for node in exported.graph.nodes:
        # It holds the paths of the machine that wrote it.
        node.meta.pop("stack_trace", None)
    with (folder / "export.pt2").open("xb") as file:
        torch.export.save(exported, file)
    with (folder / "export.pt").open("xb") as file:
        torch.save((inputs, dict(exported.module()(*inputs))), file)


if __name__ == "__main__":
    main()
