"""Arrays that cross by `__dlpack__`, from a producer written here and from others."""

import ctypes
import sys
from ctypes import (
    POINTER,
    c_int32,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)
from importlib.util import find_spec

import numpy as np
import pytest
from support import SOURCE, assert_close, gelu, import_torch, run, sample

import act_mlir
from act_mlir import _dlpack


class ManagedTensor(ctypes.Structure):
    """A `DLManagedTensorVersioned`."""

    _fields_ = (
        ("version", c_uint32 * 2),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("rank", c_int32),
        ("code_and_bits", c_uint8 * 2),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
get_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Producer:
    """Exports a row-major f32 array, with the given fields changed."""

    NAME = b"dltensor_versioned"

    def __init__(self, array, **changes):
        fields = {
            "version": (1, 0),
            "data": array.ctypes.data,
            "device": (1, 0),
            "rank": array.ndim,
            "code_and_bits": (2, 32),
            "lanes": 1,
            "shape": (c_int64 * array.ndim)(*array.shape),
        }
        self.array = array
        self.tensor = ManagedTensor(**fields | changes)

    def __dlpack_device__(self):
        return tuple(self.tensor.device)

    def __dlpack__(self, *, stream, max_version, copy):
        assert stream in (None, 1) and max_version == (1, 1) and copy is False
        return new_capsule(ctypes.addressof(self.tensor), self.NAME, None)


class Legacy:
    """Hides all of an array but the protocol as it was before version 1."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


@pytest.fixture(scope="module")
def program():
    return act_mlir.compile(SOURCE)


def test_byte_offset_and_absent_strides(program):
    x, out = sample(4, 5), np.zeros((4, 5), np.float32)
    program.gelu(Producer(x[:3], byte_offset=20), out=Producer(out[:3], byte_offset=20))
    assert_close(out[1:], gelu(x[1:]))
    assert not out[0].any()


def test_legacy_capsule(program):
    x = sample(4, 5).T
    assert_close(program.gelu(Legacy(x)), gelu(x))


@pytest.mark.parametrize(
    "changes",
    [{"flags": 1}, {"version": (1, 99)}, {"device": (3, 0)}],
    ids=["read-only", "later minor version", "pinned"],
)
def test_accepts(program, changes):
    x = sample(2, 3)
    assert_close(program.gelu(Producer(x, **changes)), gelu(x))


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"version": (2, 0)}, BufferError, "DLPack version 2"),
        ({"flags": 1}, ValueError, "read-only"),
        ({"flags": 2}, BufferError, "a copy"),
        ({"lanes": 4}, TypeError, "vectors"),
        ({"rank": -1}, BufferError, "no shape"),
        ({"data": None, "byte_offset": 64}, ValueError, "null pointer"),
        ({"byte_offset": 1}, ValueError, "misaligned"),
        ({"device": (2, 1)}, ValueError, "on cuda:1, but the call is on cpu"),
        ({"device": (10, 0)}, ValueError, "DLPack type 10"),
    ],
)
def test_refuses(program, changes, error, message):
    out = np.zeros((2, 3), np.float32)
    with pytest.raises(error, match=f"result 0 of 'gelu'.*{message}"):
        program.gelu(sample(2, 3), out=Producer(out, **changes))
    assert not out.any()


def test_result_of_a_type_that_numpy_lacks_is_a_dlpack_array():
    program = act_mlir.compile("""
        func.func @narrow(%x: tensor<?xf32>) -> tensor<?xbf16> {
          %y = arith.truncf %x : tensor<?xf32> to tensor<?xbf16>
          return %y : tensor<?xbf16>
        }
        func.func @widen(%x: tensor<?xbf16>) -> tensor<?xf32> {
          %y = arith.extf %x : tensor<?xbf16> to tensor<?xf32>
          return %y : tensor<?xf32>
        }""")
    y = program.narrow(np.array([1.0, 257.0], np.float32))
    assert program.widen(y).tolist() == program.widen(Legacy(y)).tolist() == [1, 256]
    torch = import_torch()
    shared = torch.from_dlpack(y)
    del y
    assert shared.dtype == torch.bfloat16 and shared.tolist() == [1, 256]


def open_capsule(capsule):
    pointer = get_pointer(capsule, Producer.NAME)
    return ManagedTensor.from_address(pointer)


def make_result(*shape):
    result = _dlpack.Array("float32", (1, 0), shape, (1,))
    np.asarray(_dlpack.convert(result, None))[...] = 3
    return result


def test_result_is_shared_unless_a_copy_is_asked_for():
    result = make_result(5)
    capsules = [
        result.__dlpack__(max_version=(1, 3), dl_device=(1, 0), copy=copy)
        for copy in (None, False, True)
    ]
    del result
    tensors = [open_capsule(capsule) for capsule in capsules]
    assert [tensor.flags for tensor in tensors] == [0, 0, 2]
    assert tensors[0].data == tensors[1].data != tensors[2].data
    for tensor in tensors:
        assert tuple(tensor.version) == (1, 1)
        assert list((ctypes.c_float * 5).from_address(tensor.data)) == [3] * 5


def test_result_is_not_moved():
    with pytest.raises(BufferError, match="moved"):
        make_result(5).__dlpack__(dl_device=(2, 0))


@pytest.mark.parametrize("max_version", [None, (0, 8)])
def test_result_is_unversioned_for_an_old_consumer(max_version):
    assert get_pointer(make_result(5).__dlpack__(max_version=max_version), b"dltensor")


def test_results_are_aligned_to_256_bytes():
    results = [make_result(length) for length in range(1, 100, 9)]
    assert all(np.from_dlpack(each).ctypes.data % 256 == 0 for each in results)


def test_empty_result_has_no_address():
    capsule = make_result(0).__dlpack__(max_version=(1, 0))
    assert open_capsule(capsule).data is None
    assert np.from_dlpack(make_result(0)).shape == (0,)


def test_producer_is_released_after_a_call_and_after_a_refusal(program):
    x = sample(2, 3)
    before = sys.getrefcount(x)
    program.gelu(x)
    with pytest.raises(ValueError, match="overlaps"):
        program.gelu(x, out=x[::-1])
    assert sys.getrefcount(x) == before


def test_tensor_beside_another_librarys_array(program):
    torch = import_torch()
    x, out = sample(2, 3), torch.zeros(2, 3)
    with pytest.raises(ValueError, match=r"argument 1 .* lazily negated"):
        program.clamped(x, torch._neg_view(out), 1)

    saved = out * torch.ones(3, requires_grad=True)
    program.gelu(x, out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        saved.sum().backward()


def test_waits_for_the_producers_stream(program, cuda):
    torch = import_torch()
    x = torch.zeros(64, 64, device=cuda)
    program.gelu(Legacy(x))
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        y = torch.from_dlpack(program.gelu(Legacy(x.fill_(1))))
        assert_close(y.cpu().numpy(), gelu(np.ones((64, 64))))


def test_call_works_after_a_result_that_cannot_be_allocated(program, device):
    torch = import_torch()
    x = torch.ones(1, 8, device=device)
    with pytest.raises(RuntimeError, match=f"out of memory: .* {1 << 50} bytes"):
        program.gelu(Legacy(x.expand(1 << 45, 8)))
    y = torch.from_dlpack(program.gelu(Legacy(x)))
    assert_close(y.cpu().numpy(), gelu(np.ones((1, 8))))


def test_child_of_a_fork_is_told_why_it_has_no_gpu(cuda):
    run(
        """
        import pytest, signal
        x = act_mlir._dlpack.Array("float32", (2, 0), (2, 2), (2, 1))
        program = act_mlir.compile(SOURCE)
        program.gelu(x)
        if os.fork() == 0:
            signal.alarm(30)
            with pytest.raises(RuntimeError, match="forked after CUDA had started"):
                program.gelu(x)
            os._exit(0)
        assert os.wait()[1] == 0
        program.gelu(x)
        """
    )


@pytest.mark.parametrize("name", ["cupy", "jax.numpy"])
def test_results_belong_to_the_arguments_library(name, cuda):
    if not find_spec(name.partition(".")[0]):
        pytest.skip(f"{name} is not installed")
    run(
        f"""
        import {name} as library
        x = np.arange(12, dtype=np.float32).reshape(3, 4)
        given = library.asarray(x)
        dx, dscale = act_mlir.compile(SOURCE).modulate_vjp(given, given, given[:1])
        assert type(dx) is type(given) and dx.__dlpack_device__()[0] == 2
        assert dscale.tolist() == (x * x).sum(0, keepdims=True).tolist()
        """,
        XLA_PYTHON_CLIENT_PREALLOCATE="false",
    )
