"""`act_mlir.compile` and `generate_vjp`, on NumPy arrays."""

import gc
import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from support import SOURCE, assert_close, gelu, sample, silu

import act_mlir

LAYOUTS = {
    "contiguous": lambda x: x,
    "transposed": lambda x: x.T,
    "sliced": lambda x: x[1:, 1::3],
    "reversed": lambda x: x[::-1, ::-1],
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "empty": lambda x: x[:0],
}


@pytest.fixture(scope="module")
def program():
    return act_mlir.compile(SOURCE)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(program, layout):
    x = LAYOUTS[layout](sample(7, 37))
    assert_close(program.gelu(x), gelu(x))


def test_result_is_a_writable_array_in_the_arguments_order(program):
    y = program.gelu(sample(3, 5).T)
    assert type(y) is np.ndarray
    assert y.flags.writeable and y.flags.f_contiguous


def test_result_outlives_its_program():
    x = sample(64, 64)
    y = act_mlir.compile(SOURCE).gelu(x)
    gc.collect()
    assert_close(y, gelu(x))


@pytest.mark.parametrize("alpha", [0.5, 2, np.float32(0.25), np.int64(1)])
def test_scalar_arguments(program, alpha):
    x = sample(3, 5)
    assert_close(program.silu(x, alpha), silu(x, alpha))


def test_scalars_alone_give_an_array_of_rank_0():
    program = act_mlir.compile(
        "func.func @f(%x: f64) -> f64 { %y = arith.mulf %x, %x : f64 return %y : f64 }"
    )
    assert_close(program.f(3.0), np.array(9.0))


def test_several_results_and_a_sum(program):
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    dx, dscale = program.modulate_vjp(x, x, x[:1])
    np.testing.assert_array_equal(dx, x * (1 + x[:1]))
    np.testing.assert_array_equal(dscale, (x * x).sum(0, keepdims=True))


def test_out(program):
    x, whole = sample(4, 5), np.zeros((4, 10), np.float32)
    out = whole[:, ::2]
    assert program.gelu(x, out=out) is out
    assert_close(out, gelu(x))
    assert not whole[:, 1::2].any()


def test_out_may_leave_a_result_to_allocate(program):
    x, dscale = np.ones((3, 4), np.float32), np.empty((1, 4), np.float32)
    dx, same = program.modulate_vjp(x, x, x[:1], out=(None, dscale))
    assert same is dscale
    assert (dx == 2).all() and (dscale == 3).all()


def test_in_place(program):
    x = sample(4, 5)
    expected = gelu(x)
    program.gelu(x, out=x)
    assert_close(x, expected)


def test_many_shapes_and_scalars_compile_nothing(program):
    program.silu(sample(2, 16), 1.0)
    program.modulate(sample(2, 16), sample(1, 16))
    before = act_mlir.cache_info()
    for width in [*range(300), 16]:
        x = sample(3, width)
        assert_close(program.silu(x, width / 256), silu(x, width / 256))
        assert_close(program.modulate(x, np.ones((1, width), np.float32)), 2 * x)
    assert act_mlir.cache_info() == before


def test_calls_keep_no_reference(program):
    x, out = sample(2, 3), sample(2, 3)
    before = sys.getrefcount(x), sys.getrefcount(out)
    program.gelu(x, out=out)
    with pytest.raises(TypeError):
        program.gelu(x, x, out=out)
    assert (sys.getrefcount(x), sys.getrefcount(out)) == before


def test_source_functions_and_pickling(program):
    assert program.source == SOURCE
    assert "gelu" in dir(program) and program.functions["gelu"] is program.gelu
    x = sample(2, 3)
    assert_close(pickle.loads(pickle.dumps(program)).gelu(x), gelu(x))


def test_ptx_follows_the_chip_and_the_options():
    source = SOURCE[: SOURCE.index("func.func @silu")]
    assert ".target sm_80" in act_mlir.compile(source).ptx()
    program = act_mlir.compile(source, "chip=sm_86 block-size=96")
    assert ".target sm_86" in program.ptx()
    assert re.search(r"\.target sm_90.*ntid 96", program.ptx(chip="sm_90"), re.DOTALL)


def test_generate_vjp_applies_to_its_own_result():
    source = act_mlir.generate_vjp(SOURCE, "silu", [0])
    program = act_mlir.compile(act_mlir.generate_vjp(source, "silu_vjp", [1]))
    x = np.array([[0, 1]], np.float32)
    one, s = np.ones_like(x), 1 / (1 + np.exp(-x.astype(np.float64)))
    assert_close(program.silu(x, 1), silu(x))
    assert_close(program.silu_vjp(one, x, 1), s + x * s * (1 - s))
    assert_close(
        program.silu_vjp_vjp(one, one, x, 1), s * (1 - s) * (2 + x * (1 - 2 * s))
    )


def test_the_manuals_example():
    manual = Path(__file__).parents[2] / "docs" / "python.md"
    names = {}
    for example in re.findall(r"```python\n(.*?)```", manual.read_text(), re.DOTALL):
        exec(example, names)
    assert_close(names["y"], silu(names["gate"]) * names["up"])
    assert_close(names["dup"], silu(names["gate"]))


@pytest.mark.parametrize("op", ["sitofp", "uitofp"])
def test_integers_round_to_the_nearest_bfloat16(op):
    program = act_mlir.compile(f"""
        func.func @f(%n: tensor<?xi32>) -> tensor<?xf32> {{
          %x = arith.{op} %n : tensor<?xi32> to tensor<?xbf16>
          %y = arith.extf %x : tensor<?xbf16> to tensor<?xf32>
          return %y : tensor<?xf32>
        }}""")
    # From 512 to 1024 bf16 has every fourth integer, and rint rounds ties to even.
    integers = np.arange(512, 1024, dtype=np.int32)
    np.testing.assert_array_equal(program.f(integers), 4 * np.rint(integers / 4))
