"""Fixtures: a server that most tests share, private ones, and sandboxes."""

import os
import uuid
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from e2b import Sandbox
from server import Server

pytest.register_assert_rewrite(
    "cli_fixtures", "helpers", "upstream_fixtures", "volume_fixtures", "workspace_fixtures"
)

from helpers import create, envd_of, idle_footprint, output, tenant, wait_for_footprint  # noqa: E402


@pytest.fixture(scope="session")
def server():
    """The shared server, which no test may stop. The SDK's environment points at it."""
    with Server(storage={"pool_gb": 4}, spares=4) as shared:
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
def own(make_server):
    """A server that the test may stop."""
    return make_server()


@pytest.fixture
def make_sandbox(server):
    """`Sandbox.create` on the shared server, for sandboxes that are killed after the test."""
    with ExitStack() as sandboxes:
        yield lambda **options: sandboxes.enter_context(Sandbox.create(**options))


@pytest.fixture
def sandbox(make_sandbox):
    return make_sandbox()


@pytest.fixture
def envd(server, sandbox):
    """A plain client of `sandbox`'s RPCs and files."""
    return envd_of(server, sandbox)


@pytest.fixture
def api(server):
    """A plain client for a new tenant of the shared server, which is erased after the test."""
    name = f"test-{uuid.uuid4().hex[:12]}"
    yield tenant(server, name)
    server.operator.delete(f"/v1/tenants/{name}").expect(204)


@pytest.fixture(scope="module")
def quiet():
    """A server and a sandbox for one module, free of the connections that an SDK keeps open."""
    with Server() as private:
        sandbox_id, inside = create(private.api)
        yield SimpleNamespace(server=private, api=private.api, id=sandbox_id, envd=inside)


@pytest.fixture
def victim(quiet):
    """`quiet`, which after the test must still work and have leaked no thread or descriptor."""
    level = idle_footprint(quiet.server)
    yield quiet
    wait_for_footprint(quiet.server, level)
    assert output(quiet.envd, "echo unharmed") == "unharmed"
