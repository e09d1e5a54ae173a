"""Writes a fuzzer's first inputs. Usage: seeds.py npy|artifact|options FOLDER"""

import io
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np


def npy() -> Iterator[bytes]:
    arrays = [np.ones((2, 3), kind) for kind in ["<f2", ">f4", "g", "<i8", ">u2", "V2"]]
    arrays += [np.ones((2, 1, 2), order="F"), np.ones(()), np.ones((0, 4), "V1")]
    for index, array in enumerate(arrays):
        stream = io.BytesIO()
        np.lib.format.write_array(stream, array, (index % 3 + 1, 0))
        yield stream.getvalue()


def artifact() -> Iterator[bytes]:
    source = Path(__file__).with_name("kernels.mlir")
    text = subprocess.check_output(["act-compile", source, "-o", "-"])
    yield text[:128]
    for function in json.loads(text)["functions"]:
        fields = {"chip": "", "options": "", "source": [], "ptx": [""], "fatbin": "0a"}
        body = json.dumps({**fields, "functions": [function]}, separators=",:")
        yield body[1:].encode() + bytes(64)


def options() -> Iterator[bytes]:
    yield b"block-size=256 vector-bytes=8 unroll=2\nunroll=auto chip=sm_90"
    yield b"tile-rows='4' tile-cols={128}\nchip=\"sm_120\"\ttile-rows=1"


seeds = {"npy": npy, "artifact": artifact, "options": options}[sys.argv[1]]
for number, seed in enumerate(seeds()):
    Path(sys.argv[2], f"seed-{number}").write_bytes(seed)
