"""What the tests of keys' rights and of grants share. Also a plugin, hence PYTEST_DONT_REWRITE."""

import uuid
from contextlib import ExitStack

import pytest
from helpers import new_key, sdk_options

HOUR = 3600


class Team:
    """A new tenant, whose `owner` holds everything."""

    def __init__(self, server):
        self.server, self.name = server, f"team-{uuid.uuid4().hex[:12]}"
        self.owner = self.key()

    def key(self, name="member", **fields):
        """A plain client with a new key of this tenant's."""
        made = new_key(self.server, name, tenant=self.name, **fields)
        return self.server.api.with_key(made["key"])

    def options(self, api):
        return sdk_options(self.server, secret_of(api))

    def erase(self):
        self.server.operator.delete(f"/v1/tenants/{self.name}").expect(204)


def secret_of(api):
    return api.headers["X-API-Key"]


def id_of(api):
    return api.get("/v1/whoami").expect(200)["id"]


def grants_of(box):
    return f"/v1/sandboxes/{box}/grants"


def grant(owner, box, grantee, ttl_seconds=HOUR):
    """Returns the path of a new grant to a client's key, or to a kind."""
    subject = {"kind": grantee} if isinstance(grantee, str) else {"key": id_of(grantee)}
    made = owner.post(grants_of(box), {**subject, "ttl_seconds": ttl_seconds}).expect(201)
    return f"{grants_of(box)}/{made['id']}"


@pytest.fixture
def make_team(server):
    with ExitStack() as teams:

        def make():
            made = Team(server)
            teams.callback(made.erase)
            return made

        yield make


@pytest.fixture
def team(make_team):
    return make_team()
