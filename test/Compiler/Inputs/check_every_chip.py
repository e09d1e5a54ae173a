"""Compiles a module for each chip that act knows, and has ptxas check the PTX.

Usage: check_every_chip.py MODULE

ptxas refuses an instruction that the PTX's own version or target lacks.
"""

import re
import subprocess
import sys
from pathlib import Path

COMPILE = ["act-compile", sys.argv[1], "--emit=ptx", "-o", "-", "--options"]

refusal = subprocess.run([*COMPILE, "chip=none"], capture_output=True, check=False)
chips = re.findall(r"sm_(\d+a?)", refusal.stderr.decode())
known = subprocess.check_output(["ptxas", "--help"], text=True)
for chip in chips:
    if f"'compute_{chip}'" not in known:
        print(f"sm_{chip} is later than this ptxas")
        continue
    ptx = subprocess.check_output([*COMPILE, f"chip=sm_{chip}"], text=True)
    Path("kernels.ptx").write_text(ptx)
    check = ["ptxas", "--warning-as-error", f"--gpu-name=compute_{chip}"]
    subprocess.check_call([*check, "kernels.ptx", "-o", "kernels.cubin"])

    for kernel in ptx.split(".entry ")[1:]:
        # Without a bound, ptxas may take more registers than a block can have.
        assert re.search(r"\.(maxntid|reqntid|maxnreg)", kernel), kernel
        # The predecessor may still be writing until the wait, and ptxas may move a
        # load of constant memory across it.
        early, wait, _ = kernel.partition("griddepcontrol.wait")
        assert bool(wait) == (int(chip.rstrip("a")) >= 90), kernel
        assert not wait or not re.search(r"\b(ld|st)\.global", early), kernel
        assert "ld.global.nc" not in kernel, kernel
    print(f"sm_{chip} is checked")
