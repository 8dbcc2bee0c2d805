import pwd
from contextlib import contextmanager

from server import Server

from .world import World


@contextmanager
def enter():
    account = pwd.getpwnam("nobody")
    with Server(local={"enabled": True, "user": account.pw_name}) as server:
        yield World(server, "local", owner=(account.pw_uid, account.pw_gid))
