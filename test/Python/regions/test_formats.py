"""Each format and layout behind each kind of region, on every device."""

import block_formats as plain
import numpy as np
import pytest
from programs import torch
from running import run

# The types of the values and of the scales, and the group.
FORMATS = {
    "mxfp8": ("f8E4M3FN", "f8E8M0FNU", 32),
    "mxfp4": ("f4E2M1FN", "f8E8M0FNU", 32),
    "nvfp4": ("f4E2M1FN", "f8E4M3FN", 16),
    "int8": ("i8", "f32", 32),
}
ROPE = "act.rope %x, %z, %z layout({}) : !x"
# Each makes %y of %x and %z.
REGIONS = {
    "none": "tensor.cast %x : !x to !x",
    "gate": "act.silu_mul %x, %z : !x",
    "norm": "act.rms_norm %sum : !x",
    "rope": ROPE.format("halves"),
    "interleaved_rope": ROPE.format("interleaved"),
}
SCALE = 0.013


def spell(shape, element):
    return f"tensor<{'x'.join([*map(str, shape), element])}>"


def write(
    format,
    shape,
    region="none",
    layout="",
    clauses="",
    group=None,
    rest="",
    element="f32",
):
    """Returns @f, which quantises the region, and @plain, which does not."""
    values, scales, group = (*FORMATS[format][:2], group or FORMATS[format][2])
    *rows, width = shape
    count = width if width == "?" else width // group
    tiled = [*rows[:-1], "?"] if layout == "swizzled" else [*rows, "?", 4]
    if layout == "packed" and count != "?":
        tiled[-2] = -(-count // 4)
    arguments = "%x: !x, %z: !x, %scale: tensor<f32>"
    start = f"%sum = arith.addf %x, %z : !x\n%y = {REGIONS[region]}"
    given = [", %scale", ", tensor<f32>"] if format == "nvfp4" else ["", ""]
    return f"""
    !x = {spell(shape, element)}
    !q = {spell(shape, values)}
    !s = {spell([*rows, count], scales)}
    !t = {spell(tiled, scales) if layout else "!s"}
    func.func @plain({arguments}) -> !x {{
      {start}
      return %y : !x
    }}
    func.func @f({arguments}) -> (!q, !t) {{
      {start}
      %q, %s = act.quantize %y{given[0]} group({group}) {clauses}
          : (!x{given[1]}) -> (!q, !s)
      {f"%t = act.tile_scales %s layout({layout}) : !s -> !t" if layout else ""}
      {rest or f"return %q, {'%t' if layout else '%s'} : !q, !t"}
    }}"""


def call(source, x, device, entry="f", options="", scale=SCALE):
    inputs = [x, plain.draw(x.shape, seed=1), np.float32(scale)]
    count = 1 if entry == "plain" else 2
    return run(source, entry, [*map(torch.tensor, inputs)], count, device, options)


def lay_out(scales, format, layout):
    zero_byte = 0 if format == "nvfp4" else 2.0**-127
    arrange = {"swizzled": plain.swizzle, "packed": plain.pack}.get(layout)
    return arrange(scales, zero_byte) if arrange else scales


def check(
    format, x, device, region="none", layout="", group=None, options="", shape=None
):
    """Returns the launches."""
    shape = shape or ["?"] * x.ndim
    source = write(format, shape, region, layout, group=group, element="bf16")
    y = call(source, x, device, "plain").results[0]
    values, scales = plain.quantize(y, format, SCALE, group=group or FORMATS[format][2])
    done = call(source, x, device, options=options)
    plain.assert_same(done.results, (values, lay_out(scales, format, layout)))
    return done.launches


@pytest.mark.parametrize(
    ("format", "options"),
    [
        *((name, {}) for name in FORMATS),
        *((name, {"floor": 0.75}) for name in FORMATS),
        ("mxfp8", {"floor": 0.0}),
        ("mxfp4", {"floor": 0.0}),
        ("mxfp8", {"floor": 0.0, "is_down": True}),
        ("mxfp4", {"is_down": True}),
        ("int8", {"floor": 2.0**-118}),
        ("nvfp4", {"scale": 2.0**-135, "floor": 2.0**-123}),
        ("nvfp4", {"scale": 3e35}),
        ("nvfp4", {"scale": 0.0}),
    ],
    ids=str,
)
def test_hard_blocks(format, options, device):
    x, options = plain.list_hard_rows(), {"scale": 1.0, **options}
    clauses = f"floor({options['floor']:.16e})" if "floor" in options else ""
    clauses += " power_of_two(down)" * ("is_down" in options)
    source = write(format, ["?", "?"], clauses=clauses)
    plain.assert_same(
        call(source, x, device, scale=options["scale"]).results,
        plain.quantize(x, format, group=FORMATS[format][2], **options),
    )


@pytest.mark.parametrize("region", [*REGIONS][1:])
@pytest.mark.parametrize(
    ("format", "layout"),
    [("mxfp8", "packed"), ("mxfp4", "swizzled"), ("nvfp4", "swizzled"), ("int8", "")],
)
def test_a_region_and_its_quantiser_are_one_kernel(format, layout, region, device):
    x = plain.draw((2, 37, 192))
    assert len(check(format, x, device, region, layout, shape=["?", "?", 192])) == 1


@pytest.mark.parametrize("layout", ["swizzled", "packed"])
@pytest.mark.parametrize("shape", [(1, 32), (128, 128), (129, 160), (0, 64)], ids=str)
def test_tiles_are_padded_with_zeros(shape, layout, device):
    source = write("mxfp8", ["?", "?"], layout=layout)
    x = plain.draw(shape)
    scales = plain.quantize(x, "mxfp8")[1] if x.size else np.zeros((0, 2))
    plain.assert_same(
        call(source, x, device).results[1:], [lay_out(scales, "mxfp8", layout)]
    )


@pytest.mark.parametrize("group", [16, 256, 1024])
def test_any_power_of_two_is_a_group(group, device):
    x = plain.draw((3, 2048))
    assert len(check("mxfp4", x, device, layout="swizzled", group=group)) == 1


@pytest.mark.parametrize(
    ("region", "variant"),
    [
        ("gate", "long_wide_groups"),
        ("gate", "wide_groups"),
        ("gate", "groups"),
        ("gate", "groups_v1"),
        ("norm", "shifted_rows"),
        ("norm", "cluster_rows"),
        ("norm", "long_rows_v1"),
    ],
)
def test_every_kind_of_schedule_packs_and_tiles(region, variant, gpu):
    x, options = plain.draw((3, 1056)), f"chip=sm_90 variant={variant}"
    (launch,) = check("nvfp4", x, gpu, region, "swizzled", options=options)
    assert f"f_{variant}" in launch


def test_a_rotation_of_unknown_width_is_stored_first(device):
    assert len(check("mxfp4", plain.draw((3, 96)), device, "rope", "swizzled")) == 2


@pytest.mark.parametrize("layout", ["swizzled", "packed"])
def test_given_scales_are_tiled(layout, device):
    result = spell(["?", "?", "?", 4] if layout == "packed" else "??", "f8E8M0FNU")
    source = f"""func.func @f(%s: tensor<?x?x?xf8E8M0FNU>) -> {result} {{
      %t = act.tile_scales %s layout({layout}) : tensor<?x?x?xf8E8M0FNU> -> {result}
      return %t : {result}
    }}"""
    scales = plain.quantize(plain.draw((2, 130, 160)), "mxfp8")[1]
    done = run(source, "f", [torch.tensor(scales)], 1, device)
    plain.assert_same(done.results, [lay_out(scales, "mxfp8", layout)])


def test_values_and_scales_can_be_read_again(device):
    source = write(
        "mxfp4",
        ["?", "?"],
        rest="""%a = arith.extf %q : !q to !x
        %b = arith.extf %s : !s to !x
        return %a, %b : !x, !x""",
    ).replace("-> (!q, !t)", "-> (!x, !x)")
    x = plain.list_hard_rows()
    plain.assert_same(
        call(source.replace("group(32)", "group(32) floor(0.0)"), x, device).results,
        plain.quantize(x, "mxfp4", floor=0),
    )


def test_fp4_of_any_function_is_packed(device):
    """The parts meet inside a byte."""
    source = """
    !q = tensor<?x?xf4E2M1FN>
    func.func @f(%x: tensor<?x?xf32>, %z: tensor<?x?xf32>) -> !q {
      %a = arith.truncf %x : tensor<?x?xf32> to !q
      %b = arith.truncf %z : tensor<?x?xf32> to !q
      %q = tensor.concat dim(1) %a, %b : (!q, !q) -> !q
      return %q : !q
    }"""
    x = plain.draw((3, 32))
    done = run(
        source, "f", [torch.tensor(x[:, :13]), torch.tensor(x[:, 13:])], 1, device
    )
    plain.assert_same(done.results, [plain.round_to(plain.E2M1, x)])
    with pytest.raises(RuntimeError, match="two f4E2M1FN in a byte, but an odd width"):
        run(source, "f", [torch.tensor(x[:, :13]), torch.tensor(x)], 1, device)


def test_fp4_that_is_stored_between_kernels(device):
    """The reshape is no view of the rows, whose lengths are unknown."""
    source = """
    !q = tensor<?x?xf4E2M1FN>
    func.func @f(%x: tensor<?x?xf32>, %rows: i64, %width: i64) -> !q {
      %a = arith.truncf %x : tensor<?x?xf32> to !q
      %shape = tensor.from_elements %rows, %width : tensor<2xi64>
      %q = tensor.reshape %a(%shape) : (!q, tensor<2xi64>) -> !q
      return %q : !q
    }"""
    x = plain.draw((3, 32))
    done = run(source, "f", [*map(torch.tensor, (x, 2, 48))], 1, device)
    plain.assert_same(done.results, [plain.round_to(plain.E2M1, x).reshape(2, 48)])
    assert len(done.launches) == 2
