"""Usage: corpus.py pack|unpack FILE FOLDER

Converts between a corpus as it is committed, with one input on each line, and as libFuzzer has it,
with one in each file. A line has the escapes \\n, \\r and \\xNN.
"""

import hashlib
import re
import sys
from pathlib import Path

SHORT = {b"\n": rb"\n", b"\r": rb"\r"}


def escape(data: bytes) -> bytes:
    return re.sub(rb"[^ -~]|\\| \Z", lambda m: SHORT.get(m[0], rb"\x%02x" % m[0][0]), data)


def pack(file: Path, folder: Path) -> None:
    lines = sorted(escape(path.read_bytes()) + b"\n" for path in folder.iterdir())
    file.write_bytes(b"".join(lines))


def unpack(file: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for line in file.read_bytes().splitlines():
        data = line.decode("unicode_escape").encode("latin-1")
        (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


if __name__ == "__main__":
    {"pack": pack, "unpack": unpack}[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
