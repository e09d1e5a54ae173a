"""PyTorch tensors in `Kernel` and in a `Program`."""

import copy
import threading

import pytest
from support import SOURCE, assert_close, gelu, import_torch, run, sample

import act_mlir

torch = import_torch()
_kernel = pytest.importorskip("act_mlir.torch._kernel")
Kernel = _kernel.Kernel


@pytest.fixture(params=["exchange API", "data_ptr"])
def crossing(request, monkeypatch):
    """Leaves a kernel just one way to read a tensor."""
    if request.param == "data_ptr":
        library = _kernel.LIBRARY._replace(exchange_api=None)
        # The PyTorch that lacks the API may lack Inductor's allocators too.
        monkeypatch.setattr(_kernel, "_find_direct_allocator", lambda kind: None)
    elif _kernel.LIBRARY.exchange_api is None:
        pytest.skip(f"PyTorch {torch.__version__} has no exchange API")
    else:
        library = _kernel.LIBRARY._replace(describe=None, get_stream=None)
    monkeypatch.setattr(_kernel, "LIBRARY", library)


pytestmark = pytest.mark.usefixtures("crossing")


def tensor(*shape, device="cpu"):
    return torch.from_numpy(sample(*shape)).to(device)


def assert_is_gelu(y, x):
    assert y.device == x.device
    assert_close(y.cpu().numpy(), gelu(x.detach().cpu().numpy()))


def test_takes_any_strides_and_tensors_that_require_grad(device):
    kernel, whole = (
        Kernel(SOURCE, "gelu"),
        tensor(9, 40, device=device).requires_grad_(),
    )
    views = [whole, whole.T, whole[1:, 1::3], whole[:1].expand(4, 40), whole[:0], whole]
    for x in [*views, torch.nn.Parameter(whole)]:
        (y,) = kernel(x)
        assert_is_gelu(y, x)
    assert kernel(whole.T)[0].stride() == (1, 40)


def test_result_is_an_ordinary_tensor(device):
    (y,) = Kernel(SOURCE, "gelu")(tensor(2, 3, device=device))
    assert not y.requires_grad and y._base is None and y._version == 0
    assert y.resize_(100).shape == (100,)


def test_into(device):
    x = torch.ones(300, 8, device=device)
    dy = x.clone()
    dx, dscale = Kernel(SOURCE, "modulate_vjp").into((dy, None), dy, x, x[:1])
    assert dx is dy and dy._version == 0
    assert (dx == 2).all() and (dscale == 300).all()


def test_fp8_results(device):
    source = """
        func.func @f(%x: tensor<?x128xf32>)
            -> (tensor<?x128xf8E4M3FN>, tensor<?x1xf32>) {
          %q, %scale = act.quantize %x group(128)
              : (tensor<?x128xf32>) -> (tensor<?x128xf8E4M3FN>, tensor<?x1xf32>)
          return %q, %scale : tensor<?x128xf8E4M3FN>, tensor<?x1xf32>
        }"""
    q, scale = Kernel(source, "f")(torch.full((2, 128), 896.0, device=device))
    assert q.dtype == torch.float8_e4m3fn
    assert (q.float() == 448).all() and (scale == 2).all()


def test_scalar_result_has_rank_0(device):
    kernel = Kernel(act_mlir.generate_vjp(SOURCE, "silu", [1]), "silu_vjp")
    x = torch.full((4, 4), 2.0, device=device)
    (dalpha,) = kernel(torch.ones_like(x), x, 0)
    assert dalpha.shape == () and dalpha.item() == 16


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda x: x.long(), TypeError, "has i64 elements"),
        (lambda x: x.to(torch.complex64), TypeError, "elements are complex64"),
        (lambda x: x.double(), TypeError, "has f64 elements"),
        (lambda x: x.numpy(), TypeError, "got <class 'numpy.ndarray'>"),
        (lambda x: None, TypeError, "got <class 'NoneType'>"),
        (lambda x: torch.complex(x, x).conj().imag, ValueError, "negated view"),
        (lambda x: x.to("meta"), (ValueError, RuntimeError), "meta"),
        (lambda x: x.to_sparse(), RuntimeError, "storage"),
    ],
)
def test_refuses(make, error, message):
    with pytest.raises(error, match=f"argument 0 of 'gelu'.*{message}"):
        Kernel(SOURCE, "gelu")(make(tensor(2, 2)))


def test_compiles_nothing_until_it_is_called():
    kernel = Kernel(SOURCE, "relu")
    with pytest.raises(ValueError, match="no function 'relu'"):
        kernel(1.0)


def test_ptx_of_a_copy():
    ptx = copy.deepcopy(Kernel(SOURCE, "weigh")).ptx("sm_90")
    assert ".target sm_90" in ptx and "weigh" in ptx and "gelu" not in ptx


def test_first_call_from_a_new_thread(device):
    kernel, x = Kernel(SOURCE + "// thread", "gelu"), tensor(4, 4, device=device)
    results = []
    thread = threading.Thread(target=lambda: results.extend(kernel(x)))
    thread.start()
    thread.join()
    assert_is_gelu(results[0], x)


def test_program_gives_tensors_and_keeps_autograd_safe(device):
    program, x = act_mlir.compile(SOURCE), tensor(3, 4, device=device)
    y = program.gelu(x)
    assert_is_gelu(y, x)
    assert program.gelu(x, out=y) is y and y._version == 1
    with pytest.raises(RuntimeError, match="records no gradient"):
        program.gelu(x.requires_grad_())


@pytest.mark.parametrize("is_warm", [False, True])
def test_graph_capture(cuda, is_warm, request):
    """Cold, the capture loads everything. Warm, the background thread is loading."""
    source = f"{SOURCE}// {request.node.name}"
    weigh, vjp = Kernel(source, "weigh"), Kernel(source, "modulate_vjp")
    v, x = torch.zeros(3, device=cuda), torch.zeros(300, 64, device=cuda)
    if is_warm:
        vjp(x, x, x[:1])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        (weighed,), (dx, dscale) = weigh(v), vjp(x, x, x[:1])
        act_mlir.wait_for_background_work()
    del weigh, vjp
    v.fill_(1)
    x.fill_(1)
    graph.replay()
    assert weighed.tolist() == [1, 2, 4]
    assert (dx == 2).all() and (dscale == 300).all()


def test_widths_that_race_the_background_thread(cuda, request):
    kernel = Kernel(f"{SOURCE}// {request.node.name}", "modulate")
    for width in (64, 855, 3, 6, 3420):
        x = tensor(5, width, device=cuda)
        assert torch.equal(kernel(x, torch.ones_like(x[:1]))[0], 2 * x)


def test_exit_during_background_work(cuda):
    run(
        """
        import torch
        act_mlir.compile(SOURCE).gelu(torch.ones(8, 8, device="cuda"))
        """,
        ACT_CACHE_SIZE=0,
        CUDA_CACHE_DISABLE=1,
    )
