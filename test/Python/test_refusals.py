"""Bad sources and bad calls raise, name their cause, and print and write nothing."""

import numpy as np
import pytest
from support import SOURCE, sample

import act_mlir

X = sample(3, 4)


@pytest.fixture(scope="module")
def program():
    return act_mlir.compile(SOURCE)


@pytest.fixture(autouse=True)
def prints_nothing(capfd):
    yield
    assert tuple(capfd.readouterr()) == ("", "")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("func.func @f(", "", r"<input>:1:\d+: error: expected"),
        ("é\0", "", "error: unexpected character"),
        ("", "", "no public function"),
        (SOURCE.replace("act.gelu", "act.nope"), "", "'act.nope' is unknown"),
        (SOURCE.replace("?x?xf32", "*xf32"), "", r"tensor<\*xf32>"),
        (SOURCE, "unroll=0", "unroll=0 is impossible"),
        (SOURCE, "speed=9", "no such option speed"),
    ],
    ids=["syntax", "binary", "empty", "op", "unranked", "value", "option"],
)
def test_bad_source(text, options, message):
    with pytest.raises(ValueError, match=message):
        act_mlir.compile(text, options)


def test_unknown_names(program):
    with pytest.raises(AttributeError, match="no function 'relu'; it has gelu, silu"):
        program.relu(X)
    with pytest.raises(ValueError, match="chip=sm_1 names an unknown chip"):
        program.ptx("sm_1")


@pytest.mark.parametrize(
    ("function", "wrt", "message"),
    [
        ("relu", [0], "relu names no function"),
        ("gelu", [1], "wrt names argument 1, but @gelu has 1"),
        ("gelu", [], "wrt names no argument"),
        ("modulate", [0], "@modulate_vjp already exists"),
    ],
)
def test_bad_vjp(function, wrt, message):
    with pytest.raises(ValueError, match=message):
        act_mlir.generate_vjp(SOURCE, function, wrt)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((X, X), TypeError, "has 3 arguments, but the call has 2"),
        ((X, X.astype("f8"), 1), TypeError, "argument 1 of 'clamped' has f64 elements"),
        ((X, X.astype("i8"), 1), TypeError, "argument 1 .* has i64 elements"),
        ((X, X.astype("u8"), 1), TypeError, "argument 1 .* elements are uint64"),
        ((X, X.astype(">f4"), 1), BufferError, "argument 1 .* byte order"),
        ((X, [1.0], 1), TypeError, "argument 1 .* got <class 'list'>"),
        ((X, 1, 1), TypeError, "argument 1 of 'clamped' is a scalar"),
        ((X, X, X), TypeError, "argument 2 of 'clamped' is a tensor"),
        ((X, X[0], 1), ValueError, "argument 1 of 'clamped' has rank 1"),
        ((X, X[:2], 1), ValueError, "3 versus 2|2 versus 3"),
        ((X, X, -1), ValueError, "limit.*got -1"),
        ((X, X, float("nan")), ValueError, "limit.*got nan"),
    ],
)
def test_bad_arguments(program, arguments, error, message):
    # A good call of the same shapes comes first, so that there is work to reuse.
    out = program.clamped(X, X, 1)
    before = out.copy()
    with pytest.raises(error, match=message):
        program.clamped(*arguments, out=out)
    np.testing.assert_array_equal(out, before)


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        (np.zeros((3, 4)), TypeError, "result 0 of 'gelu' has f64 elements"),
        (np.zeros((4, 3), "f4"), ValueError, r"result 0 .* has shape \[4, 3\]"),
        (np.broadcast_to(X, X.shape), ValueError, "result 0 .* is read-only"),
        ((None, None), TypeError, "has 1 result, but the call has 2"),
        (1.0, TypeError, "result 0 of 'gelu'.*float"),
    ],
)
def test_bad_out(program, out, error, message):
    with pytest.raises(error, match=message):
        program.gelu(X, out=out)


def test_overlap_after_a_call_of_the_same_layout(program):
    memory = sample(8, 4)
    program.gelu(memory[:3], out=memory[4:7])
    before = memory.copy()
    with pytest.raises(ValueError, match="result 0 of 'gelu' overlaps argument 0"):
        program.gelu(memory[:3], out=memory[1:4])
    np.testing.assert_array_equal(memory, before)


def test_a_result_too_large_for_memory(program):
    with pytest.raises(RuntimeError, match="out of memory"):
        program.gelu(np.broadcast_to(X[:1, :1], (2**27, 2**28)))
