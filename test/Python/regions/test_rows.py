"""The ops on rows meet their bounds, at every kind of width and on extreme rows."""

import layers
import pytest
from programs import DTYPES, Program, torch
from running import assert_near, backward, count_ulps, forward, run

INF, NAN = torch.inf, torch.nan
BOUNDS = {"bf16": 1, "f16": 1, "f32": 4}


def log_softmax(x):
    """PyTorch's own loses a result near 0, even in f64."""
    shifted = x - x.amax(-1, keepdim=True).detach()
    others = shifted.exp() - torch.nn.functional.one_hot(x.argmax(-1), x.shape[-1])
    return shifted - others.sum(-1, keepdim=True).log1p()


REFERENCES = {
    "softmax": lambda x: x.softmax(-1),
    "log_softmax": log_softmax,
    "logsumexp": lambda x: x.logsumexp(-1, keepdim=True),
}


def apply_all(p, x):
    return [p.act(op, reference, x) for op, reference in REFERENCES.items()]


def make_rows(p, width):
    """Ordinary rows, confident ones, far from 0, and with absent entries."""
    rows = p.random(6, width) * torch.tensor([1, 4, 15, 3, 3, 2])[:, None]
    rows[3] -= 100
    rows[4] += 1000
    rows[5, 1::3] = -INF
    return rows


@pytest.mark.parametrize("element", BOUNDS)
@pytest.mark.parametrize("width", [7, 128, 1000, 50257])
def test_values(width, element, device):
    p = Program()
    x = p.argument(element, (6, width), (0, 1), make_rows(p, width))
    done, _ = forward(p, apply_all(p, x), device)
    for actual, (op, reference) in zip(done.results, REFERENCES.items(), strict=True):
        # A logarithm of a sum is itself a sum, of the peak and the rest.
        floor = x.data.amax(-1, keepdim=True).abs() * (op == "logsumexp")
        assert (
            count_ulps(actual, reference(x.data).detach(), element, floor)
            <= BOUNDS[element]
        ), op


@pytest.mark.parametrize("op", REFERENCES)
@pytest.mark.parametrize("width", [7, 4096])
def test_gradients(op, width, device):
    p = Program()
    y = p.act(
        op,
        REFERENCES[op],
        p.argument("f32", (6, width), (0, 1), make_rows(p, width).clamp(min=-1e4)),
    )
    assert_near(*backward(p, [y], device), "f32", 8)


@pytest.mark.parametrize("op", REFERENCES)
def test_second_derivatives(op):
    p = Program()
    y = p.act(op, REFERENCES[op], p.argument("f64", (3, 9), (0, 1)))
    assert_near(*backward(p, [y], "cpu", order=2), "f64", 1000)


@pytest.mark.parametrize("element", ["bf16", "f32"])
def test_special_values_are_pytorchs(element, device):
    big = torch.finfo(DTYPES[element]).max
    rows = [
        [1, NAN, 2],
        [1, INF, 2],
        [INF, INF, 0],
        [-INF] * 3,
        [-INF, 0, -INF],
        [big, big, 0],
        [-big] * 3,
    ]
    p = Program()
    x = p.argument(element, (len(rows), 3), (0, 1), torch.tensor(rows))
    done, _ = forward(p, apply_all(p, x), device)
    expected = [x.data.softmax(-1), x.data.log_softmax(-1), x.data.logsumexp(-1, True)]
    for actual, exact in zip(done.results, expected, strict=True):
        assert count_ulps(actual, exact.detach(), element) <= BOUNDS[element]


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("width", [10, 32000, 50257])
def test_cross_entropy(width, smoothing, device):
    p = Program()
    x = p.argument("bf16", (6, width), (0, 1), make_rows(p, width).clamp(min=-200))
    labels = torch.tensor([0, width - 1, -100, 5, 6, 3])[:, None]
    loss = layers.cross_entropy(
        p, x, p.argument("i32", (6, 1), (0,), labels), smoothing
    )
    done, (exact,) = forward(p, [loss], device)
    assert count_ulps(done.results[0], exact, "bf16") <= 1
    assert_near(*backward(p, [loss], device), "bf16", 1)


def test_a_label_out_of_range_spoils_its_row_alone(device):
    p = Program()
    x = p.argument("f32", (5, 24), (0, 1))
    valid = p.argument("i64", (5, 1), (0,), torch.full((5, 1), 3))
    loss = layers.cross_entropy(p, x, valid)
    valid.data = torch.tensor([24, 3, -1, 2**40 + 3, -(2**63)])[:, None]
    for done, (exact,) in (forward(p, [loss], device), backward(p, [loss], device)):
        assert done.results[0][[0, 2, 3, 4]].isnan().all()
        torch.testing.assert_close(done.results[0][1], exact[1].float())


def layer_norm(x):
    d = x - x.mean(-1, keepdim=True)
    return d * (d.square().mean(-1, keepdim=True) + 1e-6).rsqrt()


NORMS = {
    "rms_norm": lambda x: x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt(),
    "layer_norm": layer_norm,
}


@pytest.mark.parametrize("op", NORMS)
@pytest.mark.parametrize("element", ["bf16", "f32"])
@pytest.mark.parametrize("width", [4, 200, 3420, 20000])
def test_a_norm_whose_squares_overflow(op, element, width, device):
    p = Program()
    sizes = torch.tensor([1, 3e19, 1, 1e13, 1e30, 1e37, 1e-30, 1], dtype=torch.float64)[
        :, None
    ]
    rows = p.random(8, width) * sizes
    rows[1, :4] = torch.tensor([3e19, -4e19, 1, 2])
    y = p.act(op, NORMS[op], p.argument(element, rows.shape, (0, 1), rows))
    done, (exact,) = forward(p, [y], device)
    floor = exact.abs().amax(-1, keepdim=True) * (op == "layer_norm")
    assert count_ulps(done.results[0], exact, element, floor) <= BOUNDS[element]
    done, (exact,) = backward(p, [y], device)
    floor = exact.abs().amax(-1, keepdim=True)
    assert count_ulps(done.results[0], exact, element, floor) <= 2 * BOUNDS[element]


def test_a_norm_whose_squares_underflow(device):
    source = """func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
      %y = act.rms_norm %x epsilon(0.0) : tensor<?xf32>
      return %y : tensor<?xf32> }"""
    done = run(source, "f", [torch.tensor([3e-30, -4e-30])], 1, device)
    torch.testing.assert_close(done.results[0], torch.tensor([0.6, -0.8]) * 2**0.5)


@pytest.mark.parametrize("width", [96, 2048, 40000])
def test_a_rows_bits_depend_on_no_schedule(width, gpu):
    p = Program()
    results = apply_all(p, p.argument("bf16", (6, width), (0, 1), make_rows(p, width)))
    usual = forward(p, results, gpu)[0].results
    for options in ("variant=long_rows_v1", "variant=shifted_long_rows", "chip=sm_90"):
        for actual, same in zip(
            forward(p, results, gpu, options)[0].results, usual, strict=True
        ):
            assert torch.equal(actual, same)


@pytest.mark.parametrize("size", [64, 96, 256])
def test_sections_have_the_bits_of_whole_rows(size, gpu):
    p = Program()
    results, wrt = layers.heads(p, "f32", size=size, rotated=size // 2)
    state = p.generator.get_state()
    runs = []
    for options in ("", "variant=rows", "variant=long_rows_v1"):
        p.generator.set_state(state)
        runs.append(
            forward(p, results, gpu, options)[0].results
            + backward(p, results, gpu, options, wrt)[0].results
        )
    for first, *others in zip(*runs, strict=True):
        assert all(torch.equal(first, each) for each in others)


@pytest.mark.parametrize("size", [16, 48])
def test_many_short_heads(size, gpu):
    """A team has few lanes and several heads, and a sum more parts than elements."""
    p = Program()
    results, wrt = layers.heads(p, "f32", size=size, tokens=150)
    state = p.generator.get_state()
    runs = []
    for variant in ("joint", "long_rows_v1"):
        p.generator.set_state(state)
        options = f"variant={variant} wave=columns=16,longest=16384"
        done, expected = backward(p, results, gpu, options, wrt)
        assert variant in done.launches[0]
        assert_near(done, expected, "f32", 32)
        runs.append(done.results)
    assert all(map(torch.equal, *runs))


@pytest.mark.parametrize(
    "variant", ["rows", "staged_rows", "cluster_rows", "long_cluster_rows", "long_rows"]
)
def test_each_schedule_of_a_group_norm(variant, gpu):
    p = Program()
    results, _ = layers.group_norm_silu(
        p,
        "f32",
        channels=64,
        side={"rows": 16, "staged_rows": 64}.get(variant, 96),
        batch=1,
    )
    options = f"variant={variant} chip=sm_90"
    for done, expected in (
        forward(p, results, gpu, options),
        backward(p, results, gpu, options),
    ):
        assert variant in done.launches[0]
        assert_near(done, expected, "f32", 64)


@pytest.mark.parametrize("side", [4, 52])
def test_sums_within_rows_have_the_bits_of_single_elements(side, gpu):
    p = Program()
    results, _ = layers.group_norm_silu(p, "f32", channels=64, side=side, batch=1)
    state, runs = p.generator.get_state(), []
    for options in ("chip=sm_90", "variant=long_rows_v1"):
        p.generator.set_state(state)
        runs.append(backward(p, results, gpu, options)[0])
    assert "16-byte vectors" in runs[0].launches[0]
    assert all(map(torch.equal, runs[0].results, runs[1].results))
