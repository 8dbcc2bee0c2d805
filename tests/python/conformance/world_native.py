from contextlib import contextmanager

from server import Server

from .world import World


@contextmanager
def enter():
    with Server(spares=2) as server:
        yield World(server, "native")
