from contextlib import contextmanager

from remote_fixtures import paired

from .world import World


@contextmanager
def enter():
    with paired() as pair:
        yield World(pair.near, "e2b")
