"""Checks that the folders of src/ depend on one another only as the architecture allows."""

import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path

SHARED = ["base", "wire"]
HELPERS = ["warden", "guest", "js"]
SERVER = ["http", "store", "auth", "egress", "sandbox", "template", "tools", "api", "server"]
CLIENT = ["client", "agent", "cli"]


def stacked(folders: list[str], foundation: list[str]) -> dict[str, set[str]]:
    """Lets each folder include the foundation, itself and those listed before it."""
    return {folder: {*foundation, *folders[: at + 1]} for at, folder in enumerate(folders)}


MAY_INCLUDE = {
    **stacked(SHARED, []),
    **{helper: {*SHARED, helper} for helper in HELPERS},
    **stacked(SERVER, SHARED),
    **stacked(CLIENT, [*SHARED, "http"]),  # http/ holds both ends of the protocol
    "main.c": {*SHARED, "server", "cli"},
}

# Headers that lie behind a seam, with the only folders that may see them. The server starts each
# profile, and a template is built for one.
PRIVATE = {
    "sqlite3.h": ["store"],
    "store/sql.h": ["store"],
    "store/seal.h": ["store"],
    "sandbox/profiles/": ["sandbox", "template", "server"],
}

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def objection(folder: str, header: str, quoted: bool) -> str | None:
    top = header.partition("/")[0]
    if header != posixpath.normpath(header) or (quoted and top not in MAY_INCLUDE):
        return "name it by its plain path from src/"
    if top in MAY_INCLUDE and top not in MAY_INCLUDE[folder]:
        return f"{folder} may include only {', '.join(sorted(MAY_INCLUDE[folder]))}"
    for prefix, owners in PRIVATE.items():
        if header.startswith(prefix) and folder not in owners:
            return f"only {', '.join(owners)} may include it"
    return None


def violations(src: Path) -> Iterator[str]:
    for file in sorted(src.rglob("*.[ch]")):
        folder = file.relative_to(src).parts[0]
        if folder not in MAY_INCLUDE:
            yield f"{file}: {folder} has no place in scripts/check_includes.py"
            continue
        for number, line in enumerate(file.read_text().splitlines(), 1):
            found = INCLUDE.match(line)
            if found and (reason := objection(folder, found[2], quoted=found[1] == '"')):
                yield f"{file}:{number}: {found[2]}: {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or 0)
