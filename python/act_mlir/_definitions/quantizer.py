"""Which ops the functions that quantise stand for, and `live_rows`."""

# Each quantiser's last arguments are the fields of an `_Options`.
# ruff: noqa: ANN401

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._build import rows, scales
from .._build.builder import Value
from .._build.dtypes import ALL_TYPES, BLOCK_FORMATS, E4M3, E8M0, F32, I32, DType
from .definition import Definition
from .functions import lift_beside, silu_and_mul_with_clamp, silu_mul, split

_LEAST_NORMAL_F32 = 2.0**-126
_LEAST_GROUP = 16
_LAYOUTS = ("column_major_scales", "swizzled_scales", "packed_scales")


class _Options(NamedTuple):
    """The options of a quantiser, as a program holds them."""

    dtype: DType | None
    group_size: str | None
    floor: str | None
    power_of_two: bool
    column_major_scales: bool
    swizzled_scales: bool
    packed_scales: bool
    round_scales_down: bool
    format: str | None

    @property
    def value_type(self) -> DType:
        return self.dtype or (
            BLOCK_FORMATS[self.format].values if self.format else E4M3
        )

    @property
    def scale_type(self) -> DType:
        if self.format:
            return BLOCK_FORMATS[self.format].scales
        return E8M0 if self.packed_scales and self.power_of_two else F32

    def check(self, has_scale: bool) -> None:
        if self.dtype is not None and not getattr(self.dtype, "largest", 0):
            known = ", ".join(sorted(each.name for each in ALL_TYPES if each.largest))
            raise TypeError(
                f"argument 'dtype' must be one of {known}, not {self.dtype!r}"
            )
        if self.format is not None:
            self._check_format(self.format, has_scale)
        elif has_scale:
            for name in self._fields[1:]:
                if getattr(self, name):
                    raise ValueError(
                        f"argument '{name}' does not go with a given 'scale'"
                    )
        if (group := self.group_size) and not (
            group.isdigit()
            and int(group) >= _LEAST_GROUP
            and int(group).bit_count() == 1
        ):
            raise ValueError(
                f"argument 'group_size' must be a power of two from {_LEAST_GROUP} up, "
                f"or None, not {group}"
            )
        self._check_scales()

    def _check_format(self, name: str, has_scale: bool) -> None:
        if name not in BLOCK_FORMATS:
            known = ", ".join(map(repr, BLOCK_FORMATS))
            raise ValueError(f"argument 'format' must be {known} or None, not {name!r}")
        values, scale_type, block = BLOCK_FORMATS[name]
        conflicts = {
            "dtype": self.value_type.bits != values.bits
            or not self.value_type.is_float,
            "group_size": self.group_size not in (None, f"{block}"),
            "power_of_two": self.power_of_two and scale_type != E8M0,
            "scale": has_scale and scale_type == E8M0,
        }
        for argument, is_wrong in conflicts.items():
            if is_wrong:
                raise ValueError(
                    f"argument '{argument}' does not go with the format '{name}', "
                    f"which has {values} and a scale of {scale_type} for each {block}"
                )
        if scale_type != E8M0 and not has_scale:
            raise ValueError(
                f"the format '{name}' needs the argument 'scale', "
                "which its blocks' scales are relative to"
            )

    def _check_scales(self) -> None:
        layouts = [f"'{name}'" for name in _LAYOUTS if getattr(self, name)]
        # Packed scales are column-major anyway.
        if self.swizzled_scales and len(layouts) > 1:
            raise ValueError(f"arguments {' and '.join(layouts)} exclude each other")
        for name, types, remedy in (
            ("swizzled_scales", (E8M0, E4M3), "a 'format'"),
            ("packed_scales", (E8M0,), "an MX 'format', or 'power_of_two' without one"),
            ("round_scales_down", (E8M0,), "an MX 'format'"),
        ):
            if getattr(self, name) and self.scale_type not in types:
                owner = f"the format '{self.format}'" if self.format else "this call"
                raise ValueError(
                    f"argument '{name}' needs {remedy}, "
                    f"but {owner} has scales of {self.scale_type}"
                )
        # A lower floor would allow a subnormal quotient.
        lowest = self.value_type.largest * _LEAST_NORMAL_F32 * (self.scale_type != E8M0)
        if self.floor and not lowest <= float(self.floor) <= F32.greatest:
            raise ValueError(
                f"argument 'floor' must be a finite float32 of at least {lowest:.3g}, "
                f"not {self.floor}"
            )

    def write_clauses(self) -> str:
        group = BLOCK_FORMATS[self.format].block if self.format else self.group_size
        text = f"group({group})" if group else "per_token"
        if self.floor:
            text += f" floor({float(self.floor):.16e})"
        if self.round_scales_down:
            return text + " power_of_two(down)"
        return text + " power_of_two" if self.power_of_two else text


def list_options(
    as_option: Callable[[str, object], str],
    dtype: object,
    group_size: int | None,
    floor: float | None,
    flags: tuple[bool, ...],
    format: str | None,
) -> tuple[object, ...]:
    """Returns the fields of an `_Options`, in whose order the `flags` are.

    `as_option` is the library's way to make a constant of a number.
    """
    if format is not None and not isinstance(format, str):
        raise TypeError(f"argument 'format' must be a string, not {format!r}")
    return (
        dtype,
        None if group_size is None else as_option("group_size", group_size),
        None if floor is None else as_option("floor", floor),
        *map(bool, flags),
        format,
    )


def _live_rows(x: Value, counts: Value) -> Value:
    name = x.builder.name
    if not isinstance(counts, Value):
        raise TypeError(
            f"{name}(): argument 'counts' must be a Tensor, not {type(counts).__name__}"
        )
    if (counts.dtype, counts.ndim) != (I32, 1):
        raise RuntimeError(
            f"{name}(): 'counts' must be an int32 tensor with 1 dimension, "
            f"but is {counts.dtype} with {counts.ndim}"
        )
    if x.ndim < 3:
        raise RuntimeError(
            f"{name}(): 'counts' needs a tensor of [experts, tokens, width], "
            f"but got one with {x.ndim} dimensions"
        )
    return rows.keep_live_rows(x, counts)


def _quantize(
    x: Value, scale: Value | None, counts: Value | None, *fields: Any
) -> tuple[Value, ...]:
    options, name = _Options(*fields), x.builder.name
    options.check(has_scale=scale is not None)
    x, *given = lift_beside(x, **({} if scale is None else {"scale": scale}))
    for layout in _LAYOUTS:
        if getattr(options, layout) and x.ndim < 2:
            raise RuntimeError(f"{name}(): '{layout}' needs 2 dimensions")
    if options.swizzled_scales and counts is not None and x.builder.batch:
        raise NotImplementedError(
            f"{name}(): under vmap, 'swizzled_scales' does not go with 'counts'"
        )

    if given and not options.format:
        results = [scales.apply_scale(x, given[0], options.value_type)]
    else:
        results = [
            *scales.find_scales(
                x,
                options.value_type,
                options.write_clauses(),
                options.column_major_scales,
                options.scale_type,
                *given,
            )
        ]
    if counts is not None:
        results = [_live_rows(result, counts) for result in results]
    if options.swizzled_scales:
        results[1] = scales.swizzle(results[1])
    if options.packed_scales:
        results[1] = scales.pack(results[1])
    return tuple(results)


def _silu_and_mul_quant(
    packed: Value,
    scale: Value | None,
    counts: Value | None,
    limit: Value | None,
    rounding: str,
    *fields: Any,
) -> tuple[Value, ...]:
    gated = (
        silu_mul.define(*split(packed), rounding)
        if limit is None
        else silu_and_mul_with_clamp.define(*split(packed), limit, rounding)
    )
    return _quantize(gated, scale, counts, *fields)


def _count_results(arguments: Sequence[object]) -> int:
    """A scale that is given is not returned, unless a format has scales beside it."""
    scale, format = arguments[1], arguments[-1]
    return 1 if scale is not None and format is None else 2


quantize = Definition(_quantize, "quantize", count_results=_count_results)
silu_and_mul_quant = Definition(
    _silu_and_mul_quant, "silu_and_mul_quant", count_results=_count_results
)
live_rows = Definition(_live_rows, "mark_live_rows", "live_rows")
