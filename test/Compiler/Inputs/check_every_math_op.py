"""Requires of each `math` op PTX that calls nothing."""

import re
import subprocess

UNARY = """absf acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2
expm1 floor log log10 log1p log2 round roundeven rsqrt sin sinh sqrt tan tanh trunc"""

# Each gives %y of type T from %a and %b, or from %i and %j, which are integers.
BODIES = {op: f"%y = math.{op} %a : T" for op in UNARY.split()}
BODIES |= {op: f"%y = math.{op} %a, %b : T" for op in ["atan2", "copysign", "powf"]}
BODIES |= {
    op: f"%c = math.{op} %a : T  %y = arith.select %c, %a, %b : T"
    for op in ["isfinite", "isinf", "isnan", "isnormal"]
}
BODIES |= {
    op: f"%n = math.{op} {'%i, %j' if op == 'ipowi' else '%i'} : i32  "
    "%y = arith.sitofp %n : i32 to T"
    for op in ["absi", "ctlz", "ctpop", "cttz", "ipowi"]
}
BODIES |= {
    "clampf": "%y = math.clampf %a to [%b, %b] : T",
    "fma": "%y = math.fma %a, %b, %b : T",
    "fpowi": "%y = math.fpowi %a, %j : T, i32",
    "sincos": "%s, %c = math.sincos %a : T  %y = arith.addf %s, %c : T",
}


def write_function(op: str, type: str) -> str:
    return f"""func.func @{op}_{type}(%a: T, %b: T) -> T {{
      %i = arith.fptosi %a : T to i32  %j = arith.fptosi %b : T to i32
      {BODIES[op]}
      return %y : T }}\n""".replace("T", type)


functions = [
    write_function(op, type) for op in BODIES for type in ["bf16", "f32", "f64"]
]
command = ["act-compile", "-", "--emit=ptx", "-o", "-"]
ptx = subprocess.check_output(command, input="".join(functions), text=True)
assert ".entry exp_f64" in ptx
assert not re.search(r"\.extern|\bcall\b", ptx)
