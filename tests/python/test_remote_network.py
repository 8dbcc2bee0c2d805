"""The e2b profile across a network: TLS under a domain, the operator's proxy, and policies."""

import os
from types import SimpleNamespace

import pytest
from egress_fixtures import *  # noqa: F403
from egress_fixtures import connecting
from helpers import MIB, create_on, pause, refusal, resume, sh, try_create
from remote_fixtures import PROFILE, Pair
from stand_in_servers import splice
from test_egress_proxies import Proxy

DOMAIN = "remote.test"


class UnderTheDomain:
    """For a `Proxy`. Nothing else can resolve these names."""

    def __init__(self, address):
        self.address = address

    def __contains__(self, name):
        return name.endswith("." + DOMAIN)

    def __getitem__(self, name):
        return self.address


@pytest.fixture(scope="module")
def service(world):
    """A hutch that the internet reaches on port 443, and a proxy that knows its names."""
    certificate, key = world.authority.issue(f"api.{DOMAIN}", f"*.{DOMAIN}")
    tls = {"certificate": str(certificate), "key": str(key)}
    with world.hutch(domain=DOMAIN, tls=tls) as far:

        def relay(client):
            with world.host.connect(*far.api.address) as inner:
                splice(client, inner)

        front = world.listen(relay, world.address(), 443)
        proxy = Proxy(world, "http", UnderTheDomain(front.address))
        e2b = {"api_url": f"https://api.{DOMAIN}", "domain": DOMAIN, "api_key": far.key}

        def make_near(trusting=True, **network):
            return world.hutch(trusting=trusting, e2b=e2b, network={"proxy": proxy.url, **network})

        yield SimpleNamespace(far=far, proxy=proxy, make_near=make_near)


@pytest.fixture(scope="module")
def pair(service):
    with service.make_near() as near:
        yield Pair(near, service.far)


@pytest.mark.concurrent
def test_it_is_reached_by_tls_under_a_domain_through_the_proxy(service, pair):
    with create_on(pair.near, metadata=PROFILE) as sandbox:
        data = os.urandom(5 * MIB)
        sandbox.files.write("file", data)
        assert sandbox.files.read("file", format="bytes") == data
        assert len(sh(sandbox, "head -c 1000000 /dev/zero | tr '\\0' x")) == 1000000
        twin_id = pair.twin_id(sandbox.sandbox_id)
    hosts = {"api", f"49983-{twin_id}", f"49982-{twin_id}"}
    assert {*service.proxy.targets} >= {f"{host}.{DOMAIN}:443" for host in hosts}


def test_a_certificate_that_is_not_trusted_stops_the_profile(service):
    with service.make_near(trusting=False) as near:
        assert "is not trusted" in refusal(try_create(near.api, metadata=PROFILE), 400)


def test_a_policy_and_each_change_to_it_bind_there(world, pair):
    first, second = (world.site(name, tls_ports=()) for name in ("first.test", "second.test"))

    def reached():
        return [connecting(sandbox, site.address) == "connected" for site in (first, second)]

    def change(**network):
        pair.near.api.request("PUT", f"/sandboxes/{sandbox.sandbox_id}/network", network).expect(
            204
        )

    with create_on(pair.near, metadata=PROFILE, network={"allow_out": [first.address]}) as sandbox:
        assert reached() == [True, False]
        assert pair.twin(sandbox.sandbox_id)["network"]["denyOut"] == ["0.0.0.0/0"]
        change(denyOut=[first.address])
        assert reached() == [False, True]
        change(allow_internet_access=False)
        assert reached() == [False, False]
        change()
        assert reached() == [True, True]


def test_a_server_whose_sandboxes_have_no_network_gives_remote_ones_none(world, service):
    site = world.site("third.test", tls_ports=())
    with service.make_near(enabled=False) as near, create_on(near, metadata=PROFILE) as sandbox:
        assert connecting(sandbox, site.address) != "connected"


def test_turning_the_network_off_binds_those_that_exist(world, service):
    site = world.site("fourth.test", tls_ports=())
    allowed = {"allow_out": [site.address]}
    with service.make_near() as near:
        boxes = [create_on(near, metadata=PROFILE, network=allowed) for _ in range(3)]
        assert {connecting(box, site.address) for box in boxes} == {"connected"}
        for box, kind in zip(boxes[1:], ("full", "filesystem"), strict=True):
            pause(near.api, box.sandbox_id, kind)
        near.settings["network"]["enabled"] = False
        near.restart()
        for box in boxes[1:]:
            resume(near.api, box.sandbox_id)
        for box in boxes:
            with box:
                assert connecting(box, site.address) != "connected"
