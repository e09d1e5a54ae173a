"""Writes files that act-run must refuse into the current folder."""

from pathlib import Path

import numpy as np


def write_header(name: str, header: str) -> None:
    length = len(header).to_bytes(2, "little")
    Path(name).write_bytes(b"\x93NUMPY\x01\x00" + length + header.encode())


def write_shape(name: str, shape: str) -> None:
    write_header(name, f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


x = np.ones((2, 3), np.float32)
np.save("good.npy", x)
good = Path("good.npy").read_bytes()

np.save("integer.npy", x.astype(np.int32))
np.save("complex.npy", x.astype(np.complex64))
np.save("object.npy", x.astype(object))
np.save("structured.npy", np.zeros((2, 3), [("a", "f4"), ("b", "f4")]))
np.save("bytes.npy", np.zeros((2, 3), "V1"))
np.savez("archive.npz", x)

Path("empty.npy").write_bytes(b"")
Path("text.npy").write_text("1, 2, 3\n")
Path("short-data.npy").write_bytes(good[:-1])
Path("short-header.npy").write_bytes(good[:40])
Path("version.npy").write_bytes(good[:6] + b"\x09" + good[7:])
Path("long-header.npy").write_bytes(b"\x93NUMPY\x02\x00\xff\xff\xff\xff")

write_header("no-shape.npy", "{'descr': '<f4', 'fortran_order': False}")
write_header("unclosed.npy", "{'descr': '<f4")
write_shape("negative.npy", "(-2, 3)")
write_shape("huge.npy", "(1000000, 1000000)")
write_shape("overflow.npy", f"({2**62}, {2**62})")
write_shape("rank.npy", str((1,) * 65))
