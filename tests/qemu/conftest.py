"""One machine serves all the tests. A test may stop hutch, reboot or cut the power, so long as it
leaves the machine running. One that uses `hutch` runs twice: with root's server and with a user's.
"""

import os
from contextlib import contextmanager

import pytest
from disk import make_disk
from hutch import OWNERS, RootsHutch, UsersHutch
from machine import Machine

pytest.register_assert_rewrite("conformance", "helpers", "mcp_calls")


def pytest_collection_modifyitems(items):
    """Only one server can have the port, so each has its tests together."""
    items.sort(key=lambda item: "rootless" in item.name)


@pytest.fixture(scope="session")
def machine():
    machine = Machine(make_disk())
    for name in [name for name in os.environ if name.startswith("E2B_")]:
        del os.environ[name]
    for name in "E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL":
        os.environ[name] = machine.url
    os.environ["E2B_DOMAIN"] = "localhost"
    try:
        machine.boot()
        yield machine
    finally:
        machine.cut_power()


@pytest.fixture(scope="session")
def serving(machine):
    """`with serving(owner) as hutch`. A test that fails shows the server's log and the kernel's."""
    servers = dict(zip(OWNERS, [RootsHutch(machine), UsersHutch(machine)], strict=True))

    @contextmanager
    def serve(owner):
        server = servers[owner]
        for other in servers.values():
            if other is not server and other.running():
                other.stop()
        try:
            if not server.running():
                server.start()
            yield server
            if not server.running():
                server.start()
            server.clear()
        finally:
            kernel = machine.run("dmesg --read-clear")
            print(server.take_log(), kernel[-4000:], sep="\n")
        assert "------------[ cut here ]" not in kernel, "the kernel warned of a bug"

    return serve


@pytest.fixture(params=OWNERS)
def owner(request):
    return request.param


@pytest.fixture
def hutch(serving, owner):
    """A running server with no sandboxes."""
    with serving(owner) as server:
        yield server


@pytest.fixture
def sandbox(hutch):
    return hutch.create()
