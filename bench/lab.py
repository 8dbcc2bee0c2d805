"""What every measure works with: two servers, a client of each, and the rivals."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from client import Hutch
from rivals import LIMITS, Rivals, open_rivals
from server import Server

# Naming the driver rules out a quiet fallback on plain directories, which have less to do.
STORAGE = {"driver": "btrfs", "pool_gb": 16}


@dataclass(frozen=True)
class Lab:
    server: Server
    hutch: Hutch
    cold_server: Server  # which keeps no spares
    cold_hutch: Hutch
    runs: int
    cleanup: ExitStack

    @cached_property
    def rivals(self) -> Rivals:
        """They rearrange our cgroups for crun, after which no other server can start."""
        layer = max(self.server.state.glob("layers/base-*[0-9]"))
        return self.cleanup.enter_context(open_rivals(layer))


@contextmanager
def open_hutch(**settings: Any) -> Iterator[tuple[Server, Hutch]]:
    with (
        Server(storage=STORAGE, defaults=LIMITS, **settings) as server,
        closing(Hutch(server.url, server.key)) as hutch,
    ):
        yield server, hutch


@contextmanager
def open_lab(runs: int) -> Iterator[Lab]:
    with (
        open_hutch(spares=None) as usual,
        open_hutch(spares=0, admission={"tenant_sandboxes": 8192}) as cold,
        ExitStack() as cleanup,
    ):
        yield Lab(*usual, *cold, runs, cleanup)
