"""The quantised formats and the layouts of scales, straight from their definitions.

A type is the list of its magnitudes, and rounding is a search in that. The sources are
OCP's Microscaling Formats 1.0, NVIDIA's description of NVFP4, cuBLAS's "1D Block
Scaling Factors Layout" and DeepGEMM's packed UE8M0 tensors.
"""

import math

import numpy as np

F32 = np.float32
BLOCKS = {"mxfp8": 32, "mxfp4": 32, "nvfp4": 16}


def list_magnitudes(exponent_bits, fraction_bits, count):
    one, bias = 2**fraction_bits, 2 ** (exponent_bits - 1) - 1
    fields = [divmod(code, one) for code in range(count)]
    return np.array(
        [(f / one + (e > 0)) * 2.0 ** (max(e, 1) - bias) for e, f in fields]
    )


E2M1, E4M3 = list_magnitudes(2, 1, 8), list_magnitudes(4, 3, 127)
# The number of each byte, or half of one.
NUMBERS = {
    "e2m1": np.concatenate([E2M1, -E2M1]),
    "e4m3": np.concatenate([E4M3, [math.nan], -E4M3, [math.nan]]),
    "e8m0": np.append(2.0 ** np.arange(-127, 128), math.nan),
}


def round_to(magnitudes, x):
    """Saturates, and gives a tie to the even code. NaN stays NaN."""
    size = np.minimum(np.nan_to_num(np.abs(x.astype(np.float64))), magnitudes[-1])
    above = np.searchsorted(magnitudes, size).clip(1)
    excess = 2 * size - magnitudes[above - 1] - magnitudes[above]
    code = above - ((excess < 0) | ((excess == 0) & (above % 2 == 1)))
    return np.where(np.isnan(x), math.nan, np.copysign(magnitudes[code], x))


def find_power(amax, largest, is_down):
    """Returns the power of two of one block."""
    if math.isnan(amax):
        return math.nan
    if is_down:
        wanted = math.frexp(amax)[1] - math.frexp(largest)[1] if amax else -127
        return 2.0 ** max(wanted, -127)
    return next(2.0**e for e in range(-127, 128) if largest * 2.0**e >= amax)


@np.errstate(all="ignore")
def quantize(x, format, scale=None, floor=1e-10, is_down=False, group=None):
    """Returns the numbers that the values and the scales stand for."""
    x = np.asarray(x, F32)
    blocks = x.reshape(*x.shape[:-1], -1, group or BLOCKS.get(format, x.shape[-1]))
    amax = np.maximum(np.abs(blocks).max(-1, keepdims=True), F32(floor))
    amax[~np.isfinite(amax)] = math.nan
    if format == "int8":
        scales = amax / F32(127)
        values = np.nan_to_num(np.rint(blocks / scales)) + 0.0
    elif format == "nvfp4":
        outer = np.asarray(scale, F32)[..., None]
        scales = round_to(E4M3, amax / F32(6) / outer)
        divisor = scales.astype(F32) * outer
        values = np.where(divisor > 0, round_to(E2M1, blocks / divisor), 0)
    else:
        magnitudes = E4M3 if format == "mxfp8" else E2M1
        scales = np.vectorize(find_power)(amax.astype(float), magnitudes[-1], is_down)
        values = round_to(magnitudes, blocks / scales)
        values = values if format == "mxfp8" else np.nan_to_num(values)
    return values.reshape(x.shape), scales[..., 0]


def swizzle(scales, padding=0):
    *batch, rows, columns = scales.shape
    down, across = -(-rows // 128), -(-columns // 4)
    tiles = np.full((*batch, down * across * 512), padding, scales.dtype)
    for row, column in np.ndindex(rows, columns):
        tile, outer, inner = row // 128 * across + column // 4, row % 128, column % 4
        offset = outer % 32 * 16 + outer // 32 * 4 + inner
        tiles[..., tile * 512 + offset] = scales[..., row, column]
    return tiles


def pack(scales, padding=0):
    """Returns the four bytes of each word, from the lowest."""
    *rows, columns = scales.shape
    words = np.full((*rows, -(-columns // 4), 4), padding, scales.dtype)
    for column in range(columns):
        words[..., column // 4, column % 4] = scales[..., column]
    return words


def draw(shape, seed=0):
    """Ordinary data. Each 16 have their own magnitude, so a misplaced scale shows."""
    rng = np.random.default_rng(seed)
    powers = rng.integers(-4, 5, (*shape[:-1], shape[-1] // 16)).repeat(16, -1)
    return (rng.standard_normal(shape) * 2.0**powers).astype(F32)


@np.errstate(all="ignore")
def list_hard_rows():
    """Returns rows of 32, in which each 16 have the same largest magnitude."""
    rows = []

    def add(peak, others):
        others = np.resize(others, (-(-len(others) // 15), 15))
        rows.extend([peak, *each, -peak, *-each] for each in others)

    def around(numbers):
        numbers = np.asarray(numbers, F32)
        return np.concatenate(
            [numbers, *(np.nextafter(numbers, F32(s)) for s in (0, 1e9))]
        )

    # Each number of each type, each tie, and their neighbours.
    for magnitudes in (E2M1, E4M3, np.arange(128.0)):
        ties = (magnitudes[1:] + magnitudes[:-1]) / 2
        for factor in (1, 2.0**-9, 3):
            add(
                magnitudes[-1] * factor, around([*ties, *magnitudes[:-1]]) * F32(factor)
            )
    # Peaks at which a scale steps, is a tie, vanishes or saturates.
    steps = [448, 512, 6, 8, 6 * 1.0625, 6 * 1.1875, 6 * 2.0**-10, 6 * 448, 6 * 464]
    tiny = [0, 2.0**-149, 2.0**-130, 2.0**-126, 6 * 2.0**-127, 448 * 2.0**-127, 1e-10]
    for peak in (*around([*steps, *tiny]), 1e30, np.finfo(F32).max):
        add(peak, peak * np.linspace(0, 1, 15, dtype=F32))
    for special in (math.inf, -math.inf, math.nan):
        rows.append([1.0] * 5 + [special] + [-2.0] * 26)
    return np.array(rows, F32)


def assert_same(actual, expected):
    """Tells zeros apart by their signs."""
    for lhs, rhs in zip(actual, expected, strict=True):
        lhs, rhs = np.asarray(lhs, np.float64), np.asarray(rhs, np.float64)
        np.testing.assert_array_equal(lhs, rhs, strict=True)
        np.testing.assert_array_equal(
            np.signbit(lhs[lhs == 0]), np.signbit(rhs[rhs == 0])
        )
