"""The starter. The gateway runs it from an archive, and it exits 0 once the port is listening."""

import errno
import fcntl
import importlib
import os
import shutil
import socket
import sys
import time
import zipfile
from contextlib import suppress
from pathlib import Path

ADDRESS = ("127.0.0.1", 49999)
# A name that hides none of the user's modules, since the Python kernel shares their process.
PACKAGE = "hutch_interpreter"
# No starter lives this long, so an older archive belongs to nobody.
STALE_S = 60


def clear_stale(folder: Path) -> None:
    for archive in folder.glob("interpreter-*.zip"):
        with suppress(FileNotFoundError):
            if time.time() - archive.stat().st_mtime > STALE_S:
                archive.unlink()


def claim_port(archive: Path) -> socket.socket | None:
    """Listens and unpacks the service, unless a rival has. Starters take turns at this."""
    turn = os.open(archive.parent, os.O_RDONLY)
    try:
        fcntl.flock(turn, fcntl.LOCK_EX)
        try:
            listener = socket.create_server(ADDRESS, backlog=512)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            socket.create_connection(ADDRESS).close()
            return None
        shutil.rmtree(archive.parent / PACKAGE, ignore_errors=True)
        with zipfile.ZipFile(archive) as files:
            files.extractall(archive.parent / PACKAGE)
        return listener
    finally:
        os.close(turn)
        archive.unlink(missing_ok=True)
        clear_stale(archive.parent)


def detach(log: Path) -> None:
    """Returns in a child that holds none of the starter's streams."""
    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
    if os.fork():
        os._exit(0)
    os.setsid()
    os.chdir("/")
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)


def main() -> None:
    archive = Path(sys.argv[0])
    os.umask(0o022)
    try:
        listener = claim_port(archive)
        if listener:
            sys.path[0] = str(archive.parent)
            # Imported while a failure can still be told to the gateway.
            service = importlib.import_module(f"{PACKAGE}.service")
            detach(archive.parent / "interpreter.log")
            service.serve(listener)
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
