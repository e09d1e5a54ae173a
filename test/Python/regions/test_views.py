"""Views that do not fit, and those that cannot be one kernel."""

import pytest
from programs import Program, torch
from running import assert_near, backward, forward, run


def call(signature, body, inputs, device="cpu"):
    result = signature.split("->")[1]
    source = f"func.func @f{signature} {{\n{body}\nreturn %y : {result}\n}}"
    return run(source, "f", [torch.as_tensor(each) for each in inputs], 1, device)


MISFITS = {
    "concat": (
        "(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32>",
        "%y = tensor.concat dim(1) %a, %b "
        ": (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>",
        [torch.ones(2, 3), torch.ones(4, 3)],
        "'tensor.concat' needs equal extents .*: 2 versus 4",
    ),
    "reshape": (
        "(%a: tensor<?xf32>) -> tensor<2x3xf32>",
        """%shape = arith.constant dense<[2, 3]> : tensor<2xi64>
        %y = tensor.reshape %a(%shape)
            : (tensor<?xf32>, tensor<2xi64>) -> tensor<2x3xf32>""",
        [torch.ones(5)],
        "'tensor.reshape' needs as many elements .*: 5 versus 6",
    ),
    "pad": (
        "(%a: tensor<?xf32>, %n: i64) -> tensor<?xf32>",
        """%low = arith.index_cast %n : i64 to index
        %zero = arith.constant 0.0 : f32
        %y = tensor.pad %a low[%low] high[1]
            { ^bb0(%i: index): tensor.yield %zero : f32 }
            : tensor<?xf32> to tensor<?xf32>""",
        [torch.ones(5), -2],
        "'tensor.pad' needs 0 to be at most its padding .*: 0 versus -2",
    ),
    "rope": (
        "(%a: tensor<?xf32>) -> tensor<?xf32>",
        "%y = act.rope %a, %a, %a : tensor<?xf32>",
        [torch.ones(5)],
        "'act.rope' needs an even width",
    ),
}


@pytest.mark.parametrize("name", MISFITS)
def test_a_view_that_does_not_fit_is_refused(name):
    *program, message = MISFITS[name]
    with pytest.raises(RuntimeError, match=message) as error:
        call(*program, "emulated")
    assert "remark: launch" not in str(error.value)


@pytest.mark.parametrize("name", ["reshape", "pad"])
def test_the_same_view_that_fits(name, device):
    inputs = {"reshape": [torch.arange(6.0)], "pad": [torch.arange(3.0), 2]}[name]
    expected = {"reshape": [[0, 1, 2], [3, 4, 5]], "pad": [0, 0, 0, 1, 2, 0]}[name]
    assert call(*MISFITS[name][:2], inputs, device).results[0].tolist() == expected


def test_a_reversed_slice(device):
    body = """%s = tensor.extract_slice %a[7] [8] [-1] : tensor<8xf32> to tensor<8xf32>
    %y = arith.subf %a, %s : tensor<8xf32>"""
    done = call(
        "(%a: tensor<8xf32>) -> tensor<8xf32>", body, [torch.arange(8.0)], device
    )
    assert done.results[0].tolist() == list(range(-7, 8, 2))


def test_reshapes_that_cross_are_several_kernels(device):
    p = Program()
    x = p.apply("math.tanh", p.argument("f32", (4, 6)))
    y = p.apply("math.exp", p.unflatten(p.flatten(x, 0), 0, 4))
    done, expected = forward(p, [y], device)
    assert_near((done), expected, "f32", 4)
    assert len(done.launches) == 2
    assert "straddle the dimensions which it joins" in done.remarks


def test_a_statistic_down_the_columns_is_a_sum(device):
    p = Program()
    x = p.argument("f32", (40, 72), (0, 1))
    y = p.apply("arith.subf", x, p.reduce("arith.maximumf", x, [0], keepdim=True))
    assert_near(*forward(p, [y], device), "f32", 1)
    assert_near(*backward(p, [y], device), "f32", 16)


def test_ties_share_the_gradient_of_a_maximum():
    p = Program()
    x = p.argument("f32", (2, 4), data=torch.tensor([[1, 3, 3, 0], [2, 2, 2, 2]]))
    assert_near(*backward(p, [p.reduce("arith.maximumf", x, [1])], "cpu"), "f32", 1)


@pytest.mark.parametrize(
    ("element", "op", "start", "reference"),
    [
        ("i64", "addi", "0", torch.sum),
        ("i8", "maxsi", "-128", torch.amax),
        ("i1", "ori", "0", torch.any),
        ("i32", "muli", "1", torch.prod),
    ],
)
def test_reductions_of_integers(element, op, start, reference, device):
    data = torch.tensor([[-3, 1, 2] * 5, [0] * 15]) * (2**40 if element == "i64" else 1)
    data = data != 0 if element == "i1" else data
    x, y = f"tensor<2x15x{element}>", f"tensor<2x{element}>"
    body = f"""%init = arith.constant dense<{start}> : {y}
    %y = linalg.reduce {{ arith.{op} }} ins(%a : {x}) outs(%init : {y})
        dimensions = [1]"""
    done = call(f"(%a: {x}) -> {y}", body, [data], device)
    assert done.results[0].tolist() == reference(data, 1).tolist()


def test_powers_of_integers(device):
    bases, exponents = [3, -2, 1, -1, -1, 5, 0], [4, 5, -3, -3, -2, -1, 0]
    t = "tensor<7xi32>"
    done = call(
        f"(%a: {t}, %b: {t}) -> {t}",
        f"%y = math.ipowi %a, %b : {t}",
        [bases, exponents],
        device,
    )
    assert done.results[0].tolist() == [81, -32, 1, -1, 1, 0, 1]
