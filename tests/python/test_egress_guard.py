"""What no sandbox may reach unless the operator opens it. Each target here is really listening."""

import itertools
import socket

import pytest
from e2b import ALL_TRAFFIC
from egress_fixtures import *  # noqa: F403
from egress_fixtures import connecting, curl, echo, logged
from helpers import create_on, new_key, refused_start, sh
from stand_in_servers import A
from stand_ins import HOST_ADDRESS

REFUSED = "ECONNREFUSED"
PRIVATE = ["10.9.0.1", "172.16.9.1", "192.168.9.1", "100.64.9.1"]


@pytest.fixture(scope="module")
def forbidden(world):
    """Sites by address, which must never have a connection."""
    sites = {each: world.site(address=each, tls_ports=()) for each in PRIVATE}
    for each in HOST_ADDRESS, "127.0.0.1", "::1":
        sites[each] = world.site(address=each, tls_ports=(), on=world.host)
    yield sites
    assert [site.connections for site in sites.values()] == [0] * len(sites)


@pytest.mark.parametrize(
    "network", [{}, {"allow_out": [ALL_TRAFFIC]}, {"allow_out": [*PRIVATE, HOST_ADDRESS]}], ids=str
)
def test_private_addresses_and_the_host_are_refused(hutch, make, forbidden, network):
    sandbox = make(**network)
    for address in [*PRIVATE, HOST_ADDRESS, "127.0.0.1", "::ffff:10.9.0.1", "0x0a090001"]:
        assert connecting(sandbox, address) == REFUSED, address
    log = logged(hutch, sandbox)
    assert "10.9.0.1:80: it is a private address" in log
    assert f"{HOST_ADDRESS}:80: it is an address of the host" in log


@pytest.mark.parametrize(
    "address", ["10.9.0.1", HOST_ADDRESS, "127.0.0.1", "0.0.0.0", "::1", "::ffff:127.0.0.1"]
)
def test_a_name_that_leads_there_is_refused(world, hutch, make, forbidden, name, address):
    world.dns.point(address, name)
    sandbox = make(allow_out=[name])
    assert connecting(sandbox, name) == REFUSED
    assert sh(sandbox, f"getent ahostsv4 {name}").startswith("240.")
    assert "network.allow_private" in logged(hutch, sandbox)


def test_a_redirect_that_leads_there_is_refused(world, make, forbidden, name):
    site = world.site(name, tls_ports=())
    site.pages["/"] = lambda http: http.reply(status=302, headers={"Location": "http://10.9.0.1/"})
    assert "Failed to connect to 10.9.0.1" in curl(make(), f"--location {name}")


def test_a_name_that_changes_its_address_gets_no_further(world, make, forbidden, name):
    site = world.site(tls_ports=())
    turns = itertools.cycle([site.address, "10.9.0.1", "127.0.0.1", site.address, HOST_ADDRESS])
    world.dns.records[name][A] = lambda: [socket.inet_aton(next(turns))]
    sandbox = make(allow_out=[name])
    outcomes = sh(sandbox, f"for i in $(seq 15); do curl -s {name} || echo -n $?; echo; done")
    assert set(outcomes.split()) == {"hello", "7"}


def test_an_address_that_the_host_gains_is_refused_from_then_on(world, make):
    site, sandbox = world.site(tls_ports=()), make()
    assert curl(sandbox, site.address) == "hello"
    world.host.ip(f"address add {site.address} dev lo")
    listener = world.listen(echo, site.address, 80, on=world.host)
    assert connecting(sandbox, site.address) == REFUSED
    assert listener.accepted == 0


def test_the_api_and_other_sandboxes_are_out_of_reach(world, hutch, make, name):
    sandbox, neighbour = make(), make()
    neighbour.commands.run("python3 -m http.server 8000", background=True)
    sh(neighbour, "curl -s --retry 30 --retry-connrefused --retry-delay 1 192.0.0.2:8000")
    world.dns.point("127.0.0.1", name)
    for host in "192.0.0.1", "192.0.0.2", "127.0.0.1", HOST_ADDRESS, name:
        for port in 8000, hutch.api.address[1]:
            assert connecting(sandbox, host, port) == REFUSED, (host, port)


def test_the_operator_opens_ranges_for_some_ports_and_tenants(world, name):
    openings = [
        "10.9.0.16/30",
        {"cidr": "10.9.0.32", "ports": [81]},
        {"cidr": "10.9.0.33", "tenants": ["trusted"]},
        {"cidr": "127.0.0.1", "ports": [81]},
    ]
    targets = [("10.9.0.19", 81), ("10.9.0.20", 81), ("10.9.0.32", 81), ("10.9.0.32", 82)]
    targets.append(("10.9.0.33", 81))
    for target in targets:
        world.listen(echo, *target)
    for port in 81, 82:
        world.listen(echo, "127.0.0.1", port, on=world.host)
        targets.append((name, port))
    world.dns.point("127.0.0.1", name)

    def reached(sandbox):
        return [int(connecting(sandbox, *target) == "connected") for target in targets]

    with world.hutch(network={"allow_private": openings}) as server:
        assert "the tenant trusted, which does not exist" in server.log()
        assert reached(create_on(server)) == [1, 0, 1, 0, 0, 1, 0]
        trusted = create_on(server, new_key(server, "trusted")["key"])
        assert reached(trusted) == [1, 0, 1, 0, 1, 1, 0]
        trusted.update_network({"allow_out": ["10.9.0.33"]})
        assert reached(trusted) == [0, 0, 0, 0, 1, 0, 0]


@pytest.mark.parametrize(
    ("network", "words"),
    [
        ({"allow_private": ["intranet.test"]}, "a range such as"),
        ({"allow_private": ["10.9.0.1:5432"]}, '"10.9.0.1:5432" is not'),
        ({"allow_private": [{"cidr": "10.9.0.1", "ports": []}]}, "ports is empty"),
        ({"allow_private": [{"cidr": "10.9.0.1", "ports": [70000]}]}, "from 1 to 65535"),
        ({"allow_private": [{"cidr": "10.9.0.1", "port": [1]}]}, 'not "port"'),
        ({"proxy": "ftp://proxy.test"}, "network.proxy must be"),
        ({"ca_certificates": "/etc/passwd"}, "not a file of PEM certificates"),
        ({"connections": 0}, "network.connections"),
    ],
    ids=str,
)
def test_a_bad_setting_stops_the_server_from_starting(make_server, network, words):
    assert words in refused_start(make_server(start=False, network=network))
