"""With no cgroup, which is where it differs most from `native` with root."""

from contextlib import contextmanager

from rootless import GROUP, USER, RootlessServer

from .world import World


@contextmanager
def enter():
    with RootlessServer(spares=2) as server:
        yield World(server, "native", owner=(USER, GROUP))
