"""Writes inputs at and beyond each limit of docs/limits.md into the current folder."""

import io
import os
from pathlib import Path

import numpy as np

VECTOR = "tensor<?xf32>"
FAR = 50_000


def function(body: str = "", name: str = "@f", type: str = VECTOR) -> str:
    body = body or f"%y = arith.negf %x : {type}"
    return f"func.func {name}(%x: {type}) -> {type} {{\n{body}\nreturn %y : {type} }}\n"


def marked(attribute: str) -> str:
    return function(f"%y = arith.negf %x {{test.a = {attribute}}} : {VECTOR}")


def aliases(first: str, step: str, count: int, sigil: str = "#") -> str:
    """Defines `a0` as `first` and each next one as `step`, in which $ is the last."""
    values = [first] + [step.replace("$", f"{sigil}a{i}") for i in range(count)]
    return "".join(f"{sigil}a{i} = {value}\n" for i, value in enumerate(values))


def negations(count: int) -> str:
    values = ["%x", *(f"%{i}" for i in range(count - 1)), "%y"]
    steps = (
        f"{values[i + 1]} = arith.negf {values[i]} : {VECTOR}" for i in range(count)
    )
    return function("\n".join(steps))


def calls(depth: int, is_doubled: bool = False) -> str:
    text = function(name="private @g0")
    for i in range(1, depth + 1):
        call = f"call @g{i - 1}(%x) : ({VECTOR}) -> {VECTOR}"
        body = f"%y = {call}" + is_doubled * f"\n%z = {call}"
        text += function(body, "@f" if i == depth else f"private @g{i}")
    return text


def arguments(count: int) -> str:
    unused = "".join(f", %{i}: f32" for i in range(count - 1))
    return function().replace(f"%x: {VECTOR}", f"%x: {VECTOR}{unused}")


def affine(expression: str) -> str:
    return marked(f"affine_map<(d)[s] -> ({expression})>")


tuples = aliases("f32", "tuple<$, $>", 80, "!")
huge = "tensor<1000000x1000000xf32>"
add = f"\n%d = arith.mulf %c, %c : {huge}\n%y = arith.addf %x, %d : {huge}"
sources = {
    "brackets": marked("[" * FAR),
    "brackets-after-cr": "// comment\r" + "module {" * FAR,
    "sum": affine("d + " * FAR + "d"),
    "quotient": affine("d" + " floordiv s" * FAR),
    "signs": affine("-" * FAR + "d"),
    "chain": aliases("1", "[$]", FAR) + marked(f"#a{FAR}"),
    "traceback": aliases('loc("a":1:1)', "loc(callsite(#a0 at $))", FAR)
    + function(f"%y = math.tan %x : {VECTOR} loc(#a{FAR})"),
    "doubling": aliases("1", "[$, $]", 80) + marked("#a80"),
    "doubling-type": tuples + function("%y = arith.negf %x : !a80"),
    "rank": function(type=f"tensor<{'1x' * 65}f32>"),
    "far-rank": function(type=f"tensor<{'1x' * FAR}f32>"),
    "elements": function(type=f"tensor<{2**32}x{2**32}xf32>"),
    "sparse": function(f"%c = arith.constant sparse<0, 1.0> : {huge}{add}", type=huge),
    "ops": negations(16385),
    "inlining": calls(60, is_doubled=True),
    "calls": calls(129),
    "recursion": function(f"%y = call @f(%x) : ({VECTOR}) -> {VECTOR}"),
    "operands": arguments(1024),
    # The function's body and the op's dictionary are two more.
    "within-brackets": marked("[" * 126 + "]" * 126),
    "within-sum": affine("d + " * 1024 + "d"),
    "within-chain": aliases("unit", "[$]", 1022) + marked("#a1022"),
    "within-rank": function(type=f"tensor<{'1x' * 64}f32>"),
    "within-splat": function(
        f"%c = arith.constant dense<2.0> : {huge}{add}", type=huge
    ),
    "within-ops": negations(16384),
    "within-calls": calls(128),
    "within-operands": arguments(1023),
    "within-unused": negations(16385).replace("@f", "private @g") + function(),
    # These two are within what mlir-opt can turn into bytecode.
    "short-chain": aliases("1", "[$]", 2000) + marked("#a2000"),
    "regions": "module {" * 200 + "}" * 200,
}
for name, source in sources.items():
    Path(f"{name}.mlir").write_text(source, newline="")


def write_sparse(name: str, start: bytes, size: int) -> None:
    Path(name).write_bytes(start)
    os.truncate(name, size)


def npy_header(*shape: int) -> bytes:
    stream = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, fields)
    return stream.getvalue()


write_sparse("large.mlir", b"", (64 << 20) + 1)
write_sparse("large.act", b'{"format": "act-artifact"', (256 << 20) + 1)
write_sparse("claim.npy", npy_header(1 << 20, 1 << 20), 1 << 31)
Path("short-claim.npy").write_bytes(npy_header(1 << 20, 1 << 20))
write_sparse("large.npy", npy_header(1 << 15, 1 << 14), (1 << 31) + 128)
