"""Every op and VJP, lowered by --act-to-linalg-pipeline, gives its values in IREE.

The references are PyTorch expressions in f64, and autograd's gradients of them.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import block_formats as plain
import numpy as np
import pytest
from hosts import compile_with_iree

torch = pytest.importorskip("torch")
ml_dtypes = pytest.importorskip("ml_dtypes")

DTYPES = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
}

Shape = tuple[int, ...]
FULL, ROW, COLUMNS, HALF = (3, 5, 64), (3, 1, 64), (64,), (3, 5, 32)


@dataclass
class Case:
    op: str
    reference: Callable
    # A number stands for a scalar of that value.
    operands: Sequence[Shape | float]
    clause: str = ""
    results: Sequence[Shape] = (FULL,)


def tanh_gelu(x):
    return x / 2 * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)).tanh())


def clamped_gate(gate, up, limit, alpha, offset):
    gate = gate.minimum(limit)
    return gate * (alpha * gate).sigmoid() * (up.clamp(-limit, limit) + offset)


def rms_norm(x, weight, bias):
    return x / (x.square().mean(-1, keepdim=True) + 1e-6).sqrt() * weight + bias


def layer_norm(x, weight, bias):
    return rms_norm(x - x.mean(-1, keepdim=True), weight, bias)


def rope(x, cos, sin):
    return x * cos + torch.cat([-x[..., 32:], x[..., :32]], -1) * sin


CASES = {
    "golu": Case(
        "golu",
        lambda x, alpha, beta, gamma: alpha * x * (-beta * (-gamma * x).exp()).exp(),
        [FULL, 1.5, 0.75, 1.25],
    ),
    "gelu": Case("gelu", lambda x: x * torch.special.ndtr(x), [FULL]),
    "tanh_gelu": Case("gelu", tanh_gelu, [FULL], "approximate(tanh)"),
    "gelu_mul": Case(
        "gelu_mul", lambda x, up: x * torch.special.ndtr(x) * up, [FULL, FULL]
    ),
    "silu": Case("silu", lambda x, alpha: x * (alpha * x).sigmoid(), [FULL, 1.75]),
    "silu_mul": Case("silu_mul", lambda x, up: x * x.sigmoid() * up, [FULL, FULL]),
    # No sample equals the limit, where autograd would halve the gradient.
    "clamped": Case("silu_mul_clamp", clamped_gate, [FULL, FULL, 1 + 2**-20, 1.75, 1]),
    "modulate": Case("modulate", lambda x, a, b: x * (1 + a) + b, [FULL, ROW, ROW]),
    "layer_norm": Case("layer_norm", layer_norm, [FULL, COLUMNS, COLUMNS]),
    "rms_norm": Case("rms_norm", rms_norm, [FULL, COLUMNS, COLUMNS]),
    "softmax": Case("softmax", lambda x: x.softmax(-1), [FULL]),
    "log_softmax": Case("log_softmax", lambda x: x.log_softmax(-1), [FULL]),
    "logsumexp": Case(
        "logsumexp", lambda x: x.logsumexp(-1, True), [FULL], "", [(3, 5, 1)]
    ),
    "rope": Case("rope", rope, [FULL, ROW, ROW]),
    "halves": Case(
        "split", lambda x: x.chunk(2, -1), [FULL], "layout(halves)", [HALF, HALF]
    ),
    "interleaved": Case(
        "split",
        lambda x: (x[..., ::2], x[..., 1::2]),
        [FULL],
        "layout(interleaved)",
        [HALF, HALF],
    ),
}

QUANTIZE_CLAUSES = {
    "per_token": "per_token",
    "group": "group(32)",
    "power_of_two": "group(32) power_of_two",
}


@dataclass(frozen=True)
class Types:
    element: str
    is_dynamic: bool

    def of(self, shape: Shape | float, element: str | None = None) -> str:
        if not isinstance(shape, tuple):
            return "f32"
        extents = ["?" if self.is_dynamic and n != 1 else str(n) for n in shape]
        return f"tensor<{'x'.join([*extents, element or self.element])}>"

    def sample(self, shape: Shape | float, rng: np.random.Generator) -> np.ndarray:
        if not isinstance(shape, tuple):
            return np.array(shape, np.float32)
        return rng.standard_normal(shape).astype(DTYPES[self.element])


def function(name: str, op: str, inputs: list[str], outputs: list[str]) -> str:
    """Wraps `op`, given without its operands. Scalars cross as tensors of rank 0."""

    def boxed(types: list[str]) -> list[str]:
        return ["tensor<f32>" if type_ == "f32" else type_ for type_ in types]

    lines, operands, results = [], [], []
    for i, type_ in enumerate(inputs):
        operands.append(f"%s{i}" if type_ == "f32" else f"%a{i}")
        if type_ == "f32":
            lines.append(f"%s{i} = tensor.extract %a{i}[] : tensor<f32>")
    signature = f"({', '.join(inputs)}) -> ({', '.join(outputs)})"
    lines.append(f"%r:{len(outputs)} = {op.format(', '.join(operands))} : {signature}")
    for i, type_ in enumerate(outputs):
        results.append(f"%t{i}" if type_ == "f32" else f"%r#{i}")
        if type_ == "f32":
            lines.append(f"%t{i} = tensor.from_elements %r#{i} : tensor<f32>")
    arguments = ", ".join(f"%a{i}: {type_}" for i, type_ in enumerate(boxed(inputs)))
    returned = ", ".join(boxed(outputs))
    lines.append(f"return {', '.join(results)} : {returned}")
    return "\n".join(
        [f"func.func @{name}({arguments}) -> ({returned}) {{", *lines, "}"]
    )


def write_functions(types: Types) -> list[str]:
    functions = []
    for name, case in CASES.items():
        inputs = [types.of(shape) for shape in case.operands]
        outputs = [types.of(shape) for shape in case.results]
        forward = f"act.{case.op} {{}} {case.clause}"
        vjp = f"act.{case.op}_vjp {{}} {case.clause} wrt {list(range(len(inputs)))}"
        functions.append(function(name, forward, inputs, outputs))
        functions.append(function(f"{name}_vjp", vjp, outputs + inputs, inputs))

    x = types.of(FULL)
    for name, clause in QUANTIZE_CLAUSES.items():
        scales = (*FULL[:2], 1 if name == "per_token" else 2)
        outputs = [types.of(FULL, "f8E4M3FN"), types.of(scales, "f32")]
        functions.append(function(name, f"act.quantize {{}} {clause}", [x], outputs))
    e5m2 = types.of(FULL, "f8E5M2")
    functions.append(function("given", "act.quantize {}", [x, "f32"], [e5m2]))
    counts = types.of(FULL[:1], "i32")
    functions.append(function("live_rows", '"act.live_rows"({})', [x, counts], [x]))
    functions.append(f"""
        func.func @map(%x: {x}) -> {x} {{
          %y = act.map %x like [0] : ({x}) -> {x} {{
          ^bb0(%element: f32):
            %mean = act.scalar.mean %element : f32
            %difference = arith.subf %element, %mean : f32
            act.yield %difference : f32
          }}
          return %y : {x}
        }}""")
    return functions


@functools.cache
def compile_all(types: Types) -> Callable[..., list[np.ndarray]]:
    return compile_with_iree("\n".join(write_functions(types)))


@pytest.fixture(
    params=[Types("f32", True), Types("bf16", False), Types("f16", False)],
    ids=["f32-dynamic", "bf16-static", "f16-static"],
)
def types(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def widen(array: np.ndarray):
    return torch.from_numpy(array.astype(np.float64)).requires_grad_()


def assert_matches(results: list[np.ndarray], references) -> None:
    """Sums each reference to its result's shape, and compares the two.

    Allows one rounding to the result's type, 8 f32 ULP of the largest term, and for
    the order of a sum one f32 ULP of its terms' magnitudes. The bound is not
    relative in the tails, where the accuracy of exp is IREE's.
    """
    if isinstance(references, torch.Tensor):
        references = [references]
    for result, terms in zip(results, references, strict=True):
        expected = terms.sum_to_size(result.shape).detach().numpy()
        ulps = 8 * terms.abs().max().item()
        if terms.shape != result.shape:
            ulps += terms.abs().sum_to_size(result.shape).max().item()
        np.testing.assert_allclose(
            result.astype(np.float64),
            expected,
            rtol=float(ml_dtypes.finfo(result.dtype).eps) / 2,
            atol=2.0**-23 * ulps,
            strict=True,
        )


@pytest.mark.parametrize("name", CASES)
def test_values(name, types, rng):
    case = CASES[name]
    inputs = [types.sample(shape, rng) for shape in case.operands]
    results = compile_all(types)(name, *inputs)
    assert [result.shape for result in results] == list(case.results)
    assert_matches(results, case.reference(*map(widen, inputs)))


@pytest.mark.parametrize("name", CASES)
def test_gradients(name, types, rng):
    case = CASES[name]
    inputs = [types.sample(shape, rng) for shape in case.operands]
    cotangents = [types.sample(shape, rng) for shape in case.results]
    gradients = compile_all(types)(f"{name}_vjp", *cotangents, *inputs)
    assert [array.shape for array in gradients] == [array.shape for array in inputs]

    wide = [widen(array).expand(FULL) for array in inputs]
    seeds = [widen(array) for array in cotangents]
    assert_matches(gradients, torch.autograd.grad(case.reference(*wide), wide, seeds))


def test_map(types, rng):
    x = types.sample(FULL, rng)
    expected = widen(x) - widen(x).mean(-1, keepdim=True)
    assert_matches(compile_all(types)("map", x), expected)


def assert_quantizes(values: np.ndarray, x: np.ndarray, scales: np.ndarray) -> None:
    largest = float(ml_dtypes.finfo(values.dtype).max)
    quotients = np.clip(x.astype(np.float32) / scales, -largest, largest)
    np.testing.assert_array_equal(
        values.view(np.uint8), quotients.astype(values.dtype).view(np.uint8)
    )


@pytest.mark.parametrize("name", QUANTIZE_CLAUSES)
def test_computed_scales(name, types, rng):
    x = types.sample(FULL, rng)
    values, scales = compile_all(types)(name, x)

    width = FULL[-1] if name == "per_token" else 32
    groups = x.astype(np.float64).reshape(*FULL[:2], -1, width)
    expected = np.abs(groups).max(-1) / 448
    if name == "power_of_two":
        expected = np.exp2(np.ceil(np.log2(expected)))
    np.testing.assert_array_equal(scales, expected.astype(np.float32), strict=True)
    assert_quantizes(values, x, scales.repeat(width, -1))


def test_given_scale_saturates(types, rng):
    x, scale = types.sample(FULL, rng), np.array(3e-5, np.float32)
    (values,) = compile_all(types)("given", x, scale)
    assert values.astype(np.float32).max() == 57344
    assert_quantizes(values, x, scale)


def test_live_rows(types, rng):
    x, counts = types.sample(FULL, rng), np.array([5, 0, 2], np.int32)
    (result,) = compile_all(types)("live_rows", x, counts)
    is_live = np.arange(FULL[1]) < counts[:, None]
    np.testing.assert_array_equal(result[is_live], x[is_live])


def test_block_scales_and_their_tiles():
    """IREE's runtime has no arrays of these types, so the function widens them."""
    source = """
    !x = tensor<130x96xf32>
    !q = tensor<130x96xf8E4M3FN>
    !s = tensor<130x3xf8E8M0FNU>
    !t = tensor<1024xf8E8M0FNU>
    func.func @f(%x: !x) -> (!x, tensor<1024xi8>) {
      %q, %s = act.quantize %x group(32) : (!x) -> (!q, !s)
      %t = act.tile_scales %s layout(swizzled) : !s -> !t
      %values = arith.extf %q : !q to !x
      %bytes = arith.bitcast %t : !t to tensor<1024xi8>
      return %values, %bytes : !x, tensor<1024xi8>
    }"""
    x = plain.draw((130, 96))
    values, scales = plain.quantize(x, "mxfp8")
    tiles = plain.swizzle(np.log2(scales) + 127).astype(np.uint8).view(np.int8)
    plain.assert_same(compile_with_iree(source)("f", x), (values, tiles))
