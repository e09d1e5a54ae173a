"""Plain Triton kernels for the cases of host.py, on contiguous tensors.

Each function passes its keywords to Triton's compiler.
"""

# Triton takes an annotation as a part of the kernel's signature.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators
# ruff: noqa: ANN001, ANN202

import torch
import triton
import triton.language as tl
from torch import Tensor

BLOCK = tl.constexpr(1024)
TILE_ROWS = tl.constexpr(32)
TILE_COLS = tl.constexpr(128)


@triton.jit
def _gelu(x, y, length):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at, at < length).to(tl.float32)
    tl.store(y + at, value * (1 + tl.erf(value * 0.5**0.5)) / 2, at < length)


@triton.jit
def _gelu_vjp(dy, x, dx, length):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at, at < length).to(tl.float32)
    density = tl.exp(-value * value / 2) * 0.3989422804
    slope = (1 + tl.erf(value * 0.5**0.5)) / 2 + value * density
    tl.store(dx + at, tl.load(dy + at, at < length) * slope, at < length)


@triton.jit
def _silu_mul(gate, up, y, length):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(gate + at, at < length).to(tl.float32)
    factor = tl.load(up + at, at < length)
    tl.store(y + at, value * tl.sigmoid(value) * factor, at < length)


@triton.jit
def _silu_mul_vjp(dy, gate, up, dgate, dup, length):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(gate + at, at < length).to(tl.float32)
    cotangent = tl.load(dy + at, at < length).to(tl.float32)
    factor = tl.load(up + at, at < length)
    sigmoid = tl.sigmoid(value)
    slope = sigmoid * (1 + value * (1 - sigmoid))
    tl.store(dgate + at, cotangent * factor * slope, at < length)
    tl.store(dup + at, cotangent * value * sigmoid, at < length)


@triton.jit
def _modulate(x, scale, shift, y, tokens, width):
    row = tl.program_id(0)
    col = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    at, shared = row * width + col, row // tokens * width + col
    value = tl.load(x + at, col < width).to(tl.float32)
    factor = 1 + tl.load(scale + shared, col < width).to(tl.float32)
    offset = tl.load(shift + shared, col < width)
    tl.store(y + at, value * factor + offset, col < width)


@triton.jit
def _modulate_vjp(dy, x, scale, dx, dscale, dshift, tokens, width):
    batch = tl.program_id(0)
    col = tl.program_id(1) * TILE_COLS + tl.arange(0, TILE_COLS)
    shared = batch * width + col
    factor = 1 + tl.load(scale + shared, col < width).to(tl.float32)
    products = tl.zeros((TILE_ROWS, TILE_COLS), tl.float32)
    cotangents = tl.zeros((TILE_ROWS, TILE_COLS), tl.float32)
    for first in range(0, tokens, TILE_ROWS):
        row = first + tl.arange(0, TILE_ROWS)[:, None]
        at = (batch * tokens + row) * width + col[None, :]
        inside = (row < tokens) & (col[None, :] < width)
        cotangent = tl.load(dy + at, inside, 0).to(tl.float32)
        tl.store(dx + at, cotangent * factor[None, :], inside)
        products += cotangent * tl.load(x + at, inside, 0)
        cotangents += cotangent
    tl.store(dscale + shared, tl.sum(products, 0), col < width)
    tl.store(dshift + shared, tl.sum(cotangents, 0), col < width)


def _cover(x: Tensor) -> tuple[int]:
    return (triton.cdiv(x.numel(), BLOCK.value),)


def gelu(x: Tensor, **options: int) -> Tensor:
    y = torch.empty_like(x)
    _gelu[_cover(x)](x, y, x.numel(), **options)
    return y


def gelu_vjp(dy: Tensor, x: Tensor, **options: int) -> tuple[Tensor, ...]:
    dx = torch.empty_like(x)
    _gelu_vjp[_cover(x)](dy, x, dx, x.numel(), **options)
    return (dx,)


def silu_mul(gate: Tensor, up: Tensor, **options: int) -> Tensor:
    y = torch.empty_like(gate)
    _silu_mul[_cover(y)](gate, up, y, y.numel(), **options)
    return y


def silu_mul_vjp(
    dy: Tensor, gate: Tensor, up: Tensor, **options: int
) -> tuple[Tensor, ...]:
    gradients = torch.empty_like(gate), torch.empty_like(up)
    _silu_mul_vjp[_cover(dy)](dy, gate, up, *gradients, dy.numel(), **options)
    return gradients


def modulate(x: Tensor, scale: Tensor, shift: Tensor, **options: int) -> Tensor:
    batch, tokens, width = x.shape
    y = torch.empty_like(x)
    grid = (batch * tokens, triton.cdiv(width, BLOCK.value))
    _modulate[grid](x, scale, shift, y, tokens, width, **options)
    return y


def modulate_vjp(
    dy: Tensor, x: Tensor, scale: Tensor, shift: Tensor, **options: int
) -> tuple[Tensor, ...]:
    batch, tokens, width = x.shape
    gradients = tuple(map(torch.empty_like, (x, scale, shift)))
    grid = (batch, triton.cdiv(width, TILE_COLS.value))
    _modulate_vjp[grid](dy, x, scale, *gradients, tokens, width, **options)
    return gradients
