from contextlib import contextmanager

from docker_daemon import shared_daemon
from server import Server

from .world import World


@contextmanager
def enter():
    with Server(docker=shared_daemon().settings()) as server:
        yield World(server, "docker")
