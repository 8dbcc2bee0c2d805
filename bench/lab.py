"""What every measure works with: a server, a client of it, and the rivals."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from client import Hutch
from rivals import LIMITS, Rivals, open_rivals
from server import Server


@dataclass(frozen=True)
class Lab:
    server: Server
    hutch: Hutch
    rivals: Rivals
    runs: int


@contextmanager
def open_lab(runs: int) -> Iterator[Lab]:
    # Naming the driver rules out a quiet fallback on plain directories, which have less to do.
    with (
        Server(storage={"driver": "btrfs", "pool_gb": 4}, defaults=LIMITS) as server,
        closing(Hutch(server.url, server.key)) as hutch,
        open_rivals(max(server.state.glob("layers/base-*[0-9]"))) as rivals,
    ):
        yield Lab(server, hutch, rivals, runs)
