"""Outlining and then inlining gives the same computation, in the same order of effects.

Each value is numbered by the op that makes it and the numbers of its operands, on text
that another build of MLIR reads. Equal numbers mean equal results on all inputs.
"""

import hashlib
import random
import re

import pytest
from hosts import act_opt

ir = pytest.importorskip("torch_mlir.ir")

T = "tensor<4x4xf32>"
STEPS = {
    "%@ = act.gelu $a : !t": 3,
    "%@ = act.softmax $a : !t": 1,
    "%@ = arith.addf $a, $b : !t": 6,
    "%@ = arith.constant dense<2.0> : !t": 1,
    "%@ = linalg.transpose ins($a : !t) outs(%e : !t) permutation = [1, 0]": 2,
    "%@ = linalg.matmul ins($a, $b : !t, !t) outs(%z : !t) -> !t": 4,
    "%@ = func.call @effect($a) : (!t) -> !t": 1,
    "func.call @print($a) : (!t) -> ()": 1,
    "%@_ = tensor.concat dim(0) $a, $b : (!t, !t) -> tensor<8x4xf32>\n"
    "%@ = tensor.extract_slice %@_[2, 0] [4, 4] [1, 1] : tensor<8x4xf32> to !t": 1,
    "%@_ = tensor.extract $a[%i, %i] : !t\n%@ = act.silu $b, %@_ : (!t, f32) -> !t": 1,
    "%@ = scf.if %c -> !t {\n#\n} else { scf.yield $a : !t }": 1,
}


def write_block(generator, values, length, ending):
    lines, values = [], list(values)
    for step in generator.choices([*STEPS], [*STEPS.values()], k=length):
        name = f"v{generator.getrandbits(32)}"
        for operand in ("$a", "$b"):
            step = step.replace(operand, generator.choice(values[-5:] + values[:1]))
        step = step.replace("%@", f"%{name}")
        if "#" in step:
            step = step.replace("#", write_block(generator, values, 4, "scf.yield"))
        lines.append(step)
        values += [f"%{name}"] * step.startswith("%")
    return "\n".join([*lines, f"{ending} {values[-1]} : !t"])


def write_program(seed):
    body = write_block(random.Random(seed), ["%x", "%y"], 40, "return")
    return f"""!t = {T}
    func.func private @effect(!t) -> !t
    func.func private @print(!t)
    func.func @main(%x: !t, %y: !t, %z: !t, %i: index, %c: i1) -> !t {{
      %e = tensor.empty() : !t
      {body}
    }}"""


def number_block(block, numbers, kind="argument"):
    """Returns the numbers of the block's calls, and then that of its terminator."""
    numbers |= {each: f"{kind} {i}" for i, each in enumerate(block.arguments)}
    effects = []
    for op in block:
        regions = [
            number_block(inner, numbers, "element")
            for region in op.regions
            for inner in region
        ]
        attributes = [str(op.attributes[i]) for i in range(len(op.attributes))]
        parts = [op.operation.name, [numbers[x] for x in op.operands], regions]
        parts += [attributes, [str(result.type) for result in op.results]]
        number = hashlib.sha1(repr(parts).encode()).hexdigest()
        numbers |= {each: f"{number}.{i}" for i, each in enumerate(op.results)}
        if op.operation.name == "func.call" or any(len(each) > 1 for each in regions):
            effects.append(number)
    return [*effects, number]


def number_main(source, *flags):
    text, _ = act_opt(source, *flags, "--mlir-print-op-generic")
    with ir.Context() as context:
        context.allow_unregistered_dialects = True
        module = ir.Module.parse(text)
        (main,) = (f for f in module.body if f.attributes["sym_name"].value == "main")
        return number_block(main.regions[0].blocks[0], {})


@pytest.mark.parametrize("seed", range(40))
def test_random_program(seed):
    source = write_program(seed)
    outlined, _ = act_opt(source, "--act-outline-regions")
    assert "act.region" in outlined
    inlined = number_main(outlined, "--inline=default-pipeline=")
    assert inlined == number_main(source)
    assert act_opt(outlined, "--act-outline-regions")[0] == outlined


def test_the_numbers_tell_programs_apart():
    source = write_program(0)
    assert number_main(source) != number_main(re.sub("addf", "mulf", source))
