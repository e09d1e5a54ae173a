"""Saves an artifact as editors and formatters do. Usage: resave.py FILE.act"""

import json
import subprocess
import sys
from pathlib import Path


def read_ptx(text: str) -> subprocess.CompletedProcess[bytes]:
    command = ["act-compile", "-", "--emit=ptx", "-o", "-"]
    return subprocess.run(command, input=text.encode(), capture_output=True)


text = Path(sys.argv[1]).read_text(encoding="utf-8")
expected = read_ptx(text).stdout
assert b".entry" in expected

for name, saved in {
    "another newline": text + "\n",
    "no last newline": text.rstrip(),
    "blank lines": "\n" + text.replace("\n", "\n \n"),
    "trailing spaces": text.replace("\n", " \t\n"),
    "tabs": text.replace("\n  ", "\n\t"),
    "Notepad": "\ufeff" + text.replace("\n", "\r\n") + "\r\n",
    "carriage returns": text.replace("\n", "\r"),
    "formatted": json.dumps(json.loads(text), indent=4),
    "minified": json.dumps(json.loads(text), separators=(",", ":")),
    "escaped slashes": text.replace("/", "\\/"),
}.items():
    result = read_ptx(saved)
    assert result.stdout == expected, (name, result.stderr)

for name, edited in {
    "a space in a string": text.replace(".entry ", ".entry  ") + "\n",
    "a number": text.replace('"block_size": ', '"block_size": 1', 1) + "\n",
    "a key beside the checksum": text.replace('",\n  "chip"', '", "a": 1,\n  "chip"'),
    "text after the end": text + "}\n",
}.items():
    result = read_ptx(edited)
    assert result.returncode == 1 and b"checksum" in result.stderr, name
