"""The server's tables, as its source has them."""

import re

from server import ROOT


def sources(folder):
    return "\n".join(path.read_text() for path in (ROOT / "src" / folder).rglob("*.c"))


def route_table():
    """Each route, as "METHOD /pattern"."""
    row = r'\{"([A-Z]+|\*)",\s*(UPLOADS_PATH )?"([^"]+)",\s*(?:NEEDS_|OPEN_TO_ALL)'
    found = re.findall(row, sources("api"))
    assert len(found) == len(re.findall(r",\s*(?:TO_[A-Z]+|BY_ACCESS),\s*\w+\}", sources("api")))
    return {f"{method} {'/v1/uploads/' * bool(prefix)}{path}" for method, prefix, path in found}
