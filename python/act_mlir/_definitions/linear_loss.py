"""What `linear_cross_entropy` takes, and how it cuts the rows into chunks."""

# The arrays are any library's.
# ruff: noqa: ANN401

from typing import Any

from .._build.dtypes import I32, I64, find_dtype

# Each chunk reads and writes the weight's gradient in f32. An H100 takes as long over
# those 8 bytes as over the products of about 1000 rows, and twice that hides them.
_MOST_ROWS = 2048
_FEWEST_ROWS = 16
# A gradient of a logit is at most 1 times its cotangent. In f16 this one keeps small
# probabilities from vanishing before a loss scale can reach them.
HALF_COTANGENT = 2.0**14


def choose_chunk_size(rows: int, width: int) -> int:
    """A chunk and its gradient take the room of the weight, or 1/4 of the logits."""
    size = min(max(width // 2, rows // 8, _FEWEST_ROWS), _MOST_ROWS)
    return 1 << (size.bit_length() - 1)


def check_chunk_size(chunk_size: int | None) -> None:
    if chunk_size is not None and (not isinstance(chunk_size, int) or chunk_size < 1):
        raise ValueError(
            f"argument 'chunk_size' must be a positive integer, not {chunk_size}"
        )


def check_shapes(
    x: Any, weight: Any, bias: Any, target: Any, error: type[Exception]
) -> None:
    if not x.ndim or weight.ndim != 2 or weight.shape[1] != x.shape[-1]:
        raise error(
            "linear_cross_entropy(): 'x' must be [..., width] and 'weight' [classes, "
            f"width], but they are {list(x.shape)} and {list(weight.shape)}"
        )
    if bias is not None and bias.shape != weight.shape[:1]:
        raise error(
            f"linear_cross_entropy(): 'bias' must be [{weight.shape[0]}], with an "
            f"element for each class, but is {list(bias.shape)}"
        )
    if find_dtype(target.dtype) not in (I32, I64) or target.shape != x.shape[:-1]:
        raise error(
            "linear_cross_entropy(): 'target' must hold an int64 or int32 class for "
            f"each row of 'x', and so be {list(x.shape[:-1])}, but is "
            f"{list(target.shape)} of {target.dtype}"
        )
