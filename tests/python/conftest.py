"""Fixtures: a server that most tests share, private ones, and sandboxes."""

import os
from contextlib import ExitStack

import pytest
from e2b import Sandbox
from server import Server


@pytest.fixture(scope="session")
def server():
    """The shared server, which no test may stop. The SDK's environment points at it."""
    with Server(storage={"pool_gb": 4}) as shared:
        os.environ.update(shared.env())
        yield shared


@pytest.fixture(scope="session", autouse=True)
def no_public_hosts():
    """With no key, the SDK refuses to call anything, so a test cannot reach E2B's own service."""
    for name in [name for name in os.environ if name.startswith("E2B_")]:
        del os.environ[name]


@pytest.fixture
def make_server():
    """Makes servers of the test's own, from settings. They are started unless `start=False`."""
    with ExitStack() as servers:

        def make(*, start=True, **settings):
            made = Server(**settings)
            servers.callback(made.close)
            return made.start() if start else made

        yield make


@pytest.fixture
def make_sandbox(server):
    """`Sandbox.create` on the shared server, for sandboxes that are killed after the test."""
    with ExitStack() as sandboxes:
        yield lambda **options: sandboxes.enter_context(Sandbox.create(**options))


@pytest.fixture
def sandbox(make_sandbox):
    return make_sandbox()
