"""What stands between two matrix products, as ordinary programs."""

from programs import torch

F = torch.nn.functional


def rms_norm(p, x, weight):
    def reference(x, weight):
        return x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * weight

    return p.act("rms_norm", reference, x, weight)


def rope(p, x, cos, sin, layout):
    def reference(x, cos, sin):
        if layout == "halves":
            a, b = x.chunk(2, -1)
            return x * cos + torch.cat([-b, a], -1) * sin
        turned = torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
        return x * cos + turned * sin

    return p.act("rope", reference, x, cos, sin, clauses=f"layout({layout})")


def spelled_rope(p, x, cos, sin, layout):
    half = x.shape[-1] // 2
    if layout == "halves":
        a, b = p.slice(x, -1, 0, half), p.slice(x, -1, half, half)
        turned = p.concat([p.apply("arith.negf", b), a], -1)
    else:
        a, b = (p.unflatten(p.slice(x, -1, i, half, 2), -1, 1) for i in (0, 1))
        turned = p.flatten(p.concat([p.apply("arith.negf", b), a], -1), -2)
    return p.apply(
        "arith.addf", p.apply("arith.mulf", x, cos), p.apply("arith.mulf", turned, sin)
    )


def add_rms_norm(p, element, rows=9, width=896):
    x, residual = (p.argument(element, (rows, width), (0, 1)) for _ in range(2))
    total = p.apply("arith.addf", x, residual)
    return [rms_norm(p, total, p.argument(element, (width,), (0,))), total], None


def heads(
    p,
    element,
    layout="halves",
    size=128,
    rotated=None,
    norm=True,
    rotate=rope,
    tokens=7,
):
    """q and k of a packed projection, of 4 and 2 heads."""
    rotated = rotated or size
    packed = p.argument(element, (2, tokens, 8 * size), (0, 1))
    weights = [p.argument(element, (size,)) for _ in range(2 * norm)]
    wrt = list(range(len(p.arguments)))
    cos, sin = (p.argument(element, (1, tokens, 1, rotated), (1,)) for _ in range(2))
    results = []
    for i, (first, count) in enumerate([(0, 4), (4, 2)]):
        x = p.unflatten(p.slice(packed, -1, first * size, count * size), -1, size)
        x = rms_norm(p, x, weights[i]) if norm else x
        if rotated == size:
            y = rotate(p, x, cos, sin, layout)
        else:
            y = rotate(p, p.slice(x, -1, 0, rotated), cos, sin, layout)
            y = p.concat([y, p.slice(x, -1, rotated, size - rotated)], -1)
        results.append(p.transpose(y, (0, 2, 1, 3)))
    return results, wrt


def routed_gate(p, element, rows=9, width=768):
    gate, up = (p.argument(element, (rows, width), (0, 1)) for _ in range(2))
    y = p.act("silu_mul", lambda gate, up: F.silu(gate) * up, gate, up)
    return [p.apply("arith.mulf", y, p.argument(element, (rows, 1), (0,)))], None


def gated_rms_norm(p, element, rows=9, width=1024, group=256):
    x, gate = (p.argument(element, (rows, width), (0, 1)) for _ in range(2))
    weight = p.argument(element, (width,), (0,))
    gated = p.apply("arith.mulf", x, p.act("silu", F.silu, gate))
    if group == width:
        return [rms_norm(p, gated, weight)], None
    groups = p.convert(
        p.unflatten(gated, -1, group), "f32" if element != "f64" else element
    )
    square = p.mean(p.apply("arith.mulf", groups, groups), [-1])
    scale = p.apply("math.rsqrt", p.apply("arith.addf", square, 1e-6))
    y = p.convert(p.flatten(p.apply("arith.mulf", groups, scale), -2), element)
    return [p.apply("arith.mulf", y, weight)], None


def masked_softmax(p, element, width=200):
    x = p.argument(element, (2, 3, 5, width), (0, 1, 2, 3))
    kept = p.random(2, 1, 1, width) > -1
    kept[..., 0] = True
    y = p.where(
        p.argument("i1", kept.shape, (0, 3), kept),
        p.apply("arith.mulf", x, 0.125),
        -torch.inf,
    )
    y = p.where(p.below(y, 2, 3), y, -torch.inf)
    return [p.act("softmax", lambda y: y.softmax(-1), y)], None


def cross_entropy(p, x, labels, smoothing=0.0, element=None):
    def reference(x, labels):
        losses = F.cross_entropy(
            x, labels[:, 0].long(), reduction="none", label_smoothing=smoothing
        )
        return losses[:, None]

    clauses = f"smoothing({smoothing})"
    return p.act(
        "cross_entropy", reference, x, labels, clauses=clauses, element=element
    )


def capped_cross_entropy(p, element, rows=5, width=3001):
    x = p.argument(element, (rows, width), (0, 1), 8 * p.random(rows, width))
    labels = torch.randint(width, (rows, 1), generator=p.generator)
    labels[1] = -100
    capped = p.apply(
        "arith.mulf", p.apply("math.tanh", p.apply("arith.divf", x, 32.0)), 32.0
    )
    return [
        cross_entropy(p, capped, p.argument("i64", (rows, 1), (0,), labels), 0.1)
    ], None


def group_norm_silu(p, element, channels=128, side=6, batch=2, channels_last=False):
    wide = "f32" if element != "f64" else element
    if channels_last:
        x = p.argument(element, (batch, side, side, channels), (0, 1, 2)[batch == 1 :])
        dim, reduced, shape = 3, [1, 2, 4], (channels,)
    else:
        x = p.argument(element, (batch, channels, side, side), (0, 2, 3)[batch == 1 :])
        dim, reduced, shape = 1, [2, 3, 4], (channels, 1, 1)
    weight, bias = (p.convert(p.argument(element, shape), wide) for _ in range(2))
    groups = p.unflatten(p.convert(x, wide), dim, channels // 32)
    d = p.apply("arith.subf", groups, p.mean(groups, reduced))
    variance = p.mean(p.apply("arith.mulf", d, d), reduced)
    y = p.apply(
        "arith.mulf", d, p.apply("math.rsqrt", p.apply("arith.addf", variance, 1e-5))
    )
    y = p.apply("arith.addf", p.apply("arith.mulf", p.flatten(y, dim), weight), bias)
    return [p.act("silu", F.silu, y, element=element)], None


def sum_over_experts(p, element):
    x = p.argument(element, (9, 4, 256), (0, 2))
    weighted = p.apply("arith.mulf", x, p.argument(element, (9, 4, 1), (0,)))
    return [p.reduce("arith.addf", weighted, [1])], None
