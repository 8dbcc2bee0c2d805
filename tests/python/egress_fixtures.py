"""What the tests of the network share. `import *` gives a module the fixtures."""

import itertools
from contextlib import ExitStack

import pytest
from helpers import attempt, create_on, log_of, python_command, sh
from stand_ins import World

__all__ = ["hutch", "make", "name", "world"]

# Prints how connect() itself ends, having sent nothing.
CONNECT = """
    import errno, socket, sys
    try:
        socket.create_connection((sys.argv[1], int(sys.argv[2]))).close()
        print("connected")
    except socket.gaierror:
        print("no such name")
    except OSError as failure:
        print(errno.errorcode[failure.errno])
"""

# Says "open" once it has had an echo, and then what the end of the connection looked like.
HOLD = """
    import socket, sys
    connection = socket.create_connection((sys.argv[1], 7))
    connection.sendall(b"ping\\n")
    assert connection.recv(5) == b"ping\\n"
    print("open", flush=True)
    try:
        print(connection.recv(100).decode() or "closed")
    except ConnectionResetError:
        print("reset")
"""

numbers = itertools.count()


@pytest.fixture(scope="module")
def world():
    with World() as made:
        yield made


@pytest.fixture(scope="module")
def hutch(world):
    with world.hutch() as server:
        yield server


@pytest.fixture
def make(hutch):
    """Makes sandboxes on `hutch`. Keyword arguments are the members of `network`."""
    with ExitStack() as sandboxes:
        yield lambda **network: sandboxes.enter_context(create_on(hutch, network=network or None))


@pytest.fixture
def name():
    """A domain that no other test uses."""
    return f"site{next(numbers)}.test"


def connecting(sandbox, host, port=80, **options):
    return sh(sandbox, f"{python_command(CONNECT)} {host} {port}", **options)


def curl(sandbox, arguments):
    """All that it prints, whether or not it succeeds."""
    result = attempt(sandbox, f"curl -sS {arguments}")
    return (result.stdout + result.stderr).strip()


def inside(sandbox, source, **options):
    return sh(sandbox, python_command(source), **options)


def logged(server, sandbox):
    return "\n".join(log_of(server.api, sandbox.sandbox_id))


def echo(connection):
    while data := connection.recv(1 << 16):
        connection.sendall(data)


def rule(name, **headers):
    return {name: [{"transform": {"headers": headers}}]}


class Held:
    """A connection that a sandbox keeps open to a server of its own."""

    def __init__(self, world, sandbox, host, address):
        self.sandbox, self.far_end, self.far_outcome = sandbox, None, None
        self.file = f"/tmp/held-{next(numbers)}"
        world.listen(self._serve, address, 7)
        sh(sandbox, f"setsid {python_command(HOLD)} {host} >{self.file} 2>&1 &")
        assert self._line(1) == "open"

    def _serve(self, connection):
        self.far_end = connection
        try:
            echo(connection)
            self.far_outcome = "closed"
        except ConnectionResetError:
            self.far_outcome = "reset"

    def _line(self, number):
        wait = f"until [ $(wc -l <{self.file}) -ge {number} ]; do sleep 0.01; done"
        return sh(self.sandbox, f"{wait}; sed -n {number}p {self.file}")

    def outcome(self):
        return self._line(2)

    def still_works(self):
        self.far_end.sendall(b"alive")
        return self.outcome() == "alive"
