"""A tensor whose storage was freed or shrunk is refused, on every route."""

import contextlib

import numpy as np
import pytest
import torch
from cases import RecordOps, assert_identical, random
from support import SOURCE

import act_mlir
import act_mlir.torch as act


@pytest.fixture(params=["freed", "one_byte_short"])
def shrink(request):
    """Takes from a tensor's storage what its last element needs, or everything."""

    def resize(tensor):
        storage = tensor.untyped_storage()
        storage.resize_(0 if request.param == "freed" else storage.nbytes() - 1)
        return tensor

    return resize


@pytest.fixture(params=["direct", "dispatcher"])
def route(request):
    return RecordOps if request.param == "dispatcher" else contextlib.nullcontext


def view(device):
    """With an offset, its address is not null even once the storage is freed."""
    return random((6, 8), device)[2:]


def refused(subject):
    message = f"{subject} of .*needs a storage of 192 bytes, .* resized to (0|191)$"
    return pytest.raises(RuntimeError, match=message)


@pytest.mark.parametrize("is_repeat", [False, True])
@pytest.mark.parametrize("requires_grad", [False, True])
def test_argument(is_repeat, requires_grad, route, shrink, device):
    fused = act.fuse(lambda x, y: x * y)
    x, y = view(device), view(device).requires_grad_(requires_grad)
    if is_repeat:
        fused(x, y)
    shrink(y)
    with route(), refused("argument 1"):
        fused(x, y)


@pytest.mark.parametrize(
    "select",
    [
        lambda x: x,
        lambda x: x.T,
        lambda x: x[1::2, 1::3],
        lambda x: x[-1].expand(100, 8),
        lambda x: x[-1, -1],
    ],
    ids=["whole", "transposed", "strided", "expanded", "rank_0"],
)
def test_the_last_element_decides(select, device):
    x = select(random((7, 8), device)[:6])
    expected = act.gelu(x)
    x.untyped_storage().resize_(192)
    assert_identical(act.gelu(x), expected)
    x.untyped_storage().resize_(191)
    with refused("argument 0"):
        act.gelu(x)


def test_an_empty_tensor_needs_no_storage(device):
    x = view(device)[:0]
    x.untyped_storage().resize_(0)
    assert act.gelu(x).shape == (0, 8)


def test_works_again_once_the_storage_is_back(device):
    x, values = view(device), view(device)
    x.untyped_storage().resize_(0)
    with refused("argument 0"):
        act.gelu(x)
    x.untyped_storage().resize_(192)
    assert_identical(act.gelu(x.copy_(values)), act.gelu(values))


def test_out(route, shrink, device):
    x, out = view(device), shrink(view(device))
    with route(), refused("result 0"):
        act.silu_and_mul_with_clamp_out(x, x, out, 1.0)
    assert out._version == 0


def test_a_refused_call_writes_nothing(route, shrink, device):
    x, out = shrink(view(device)), torch.full((4, 4), 7.0, device=device)
    with route(), refused("argument 0"):
        act.silu_and_mul(x, out=out)
    assert (out == 7).all() and out._version == 0


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize("function", [act.gelu_, act.silu_and_mul_fwd])
def test_in_place(function, requires_grad, shrink, device):
    x = shrink((random((6, 8), device).requires_grad_(requires_grad) * 1)[2:])
    with pytest.raises(RuntimeError, match="storage"):
        function(x)


def test_counts(shrink, device):
    counts = shrink(torch.ones(48, dtype=torch.int32, device=device)[46:])
    with refused("argument 1"):
        act.quantize(random((2, 3, 32), device), counts=counts)


def test_backward(route, shrink, device):
    """A sharded model frees a weight after the forward pass, and may do so too soon."""
    x = view(device).requires_grad_()
    y = act.gelu(x)
    with route(), refused("argument 0"):
        torch.autograd.grad(y, x, shrink(view(device)), retain_graph=True)
    shrink(x)
    with route(), refused("argument 1"):
        torch.autograd.grad(y, x, view(device))


def test_the_op_itself(shrink, device):
    with RecordOps() as recorded:
        act.gelu(view(device))
    ((op, (program, _, numbers)),) = recorded.of_act()
    with refused("argument 0"):
        op(program, [shrink(view(device))], numbers)


def test_compiled_code(shrink, device):
    torch.compiler.reset()
    compiled = torch.compile(lambda x: act.gelu(x), backend="aot_eager")
    compiled(view(device))
    with refused("argument 0"):
        compiled(shrink(view(device)))


def test_program(shrink, device):
    program = act_mlir.compile(SOURCE)
    with refused("argument 0"):
        program.gelu(shrink(view(device)))
    with refused("result 0"):
        program.gelu(view(device), out=shrink(view(device)))


def test_program_beside_another_librarys_array(shrink):
    program, array = act_mlir.compile(SOURCE), np.full((4, 8), 7, np.float32)
    with pytest.raises(RuntimeError, match=r"argument 0 of 'gelu'.*storage of size"):
        program.gelu(shrink(view("cpu")), out=array)
    with pytest.raises(RuntimeError, match=r"result 0 of 'gelu'.*storage of size"):
        program.gelu(array, out=shrink(view("cpu")))
    assert (array == 7).all()
