"""The operator's proxy, a tenant's proxy, and added certificate authorities."""

import base64
import socket

import pytest
from egress_fixtures import *  # noqa: F403
from egress_fixtures import Held, connecting, curl, logged, rule
from helpers import create_on, sh, stored_bytes
from stand_in_servers import A, splice

USER, PASSWORD = "someone", "proxy-password"


class Proxy:
    """Keeps the `targets` that it is asked for, and knows each of `names` by its address."""

    def __init__(self, world, scheme, names, address=None):
        self.names, self.targets = names, []
        self.negotiate = {"http": self._by_connect, "socks5h": self._by_socks}[scheme]
        self.listener = world.listen(self._serve, address or world.address(), 1080)
        self.address = f"{self.listener.address}:1080"
        self.url = f"{scheme}://{USER}:{PASSWORD}@{self.address}"
        self.option = {"address": self.address, "username": USER, "password": PASSWORD}

    def _serve(self, client):
        host, port, agreement = self.negotiate(client, client.makefile("rb"))
        self.targets.append(f"{host}:{port}")
        if host not in self.names:
            return
        with socket.create_connection((self.names[host], port)) as server:
            client.sendall(agreement)
            splice(client, server)

    @staticmethod
    def _by_connect(client, stream):
        head = list(iter(lambda: stream.readline().decode().strip(), ""))
        credentials = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        if f"Proxy-Authorization: Basic {credentials}" not in head:
            raise PermissionError
        host, port = head[0].removeprefix("CONNECT ").split()[0].split(":")
        return host, int(port), b"HTTP/1.1 200 OK\r\n\r\n"

    @staticmethod
    def _by_socks(client, stream):
        def counted():
            return stream.read(stream.read(1)[0]).decode()

        stream.read(1)
        counted()
        client.sendall(b"\5\2")
        stream.read(1)
        if (counted(), counted()) != (USER, PASSWORD):
            raise PermissionError
        client.sendall(b"\1\0")
        host = counted() if stream.read(4)[3] == 3 else socket.inet_ntoa(stream.read(4))
        return host, int.from_bytes(stream.read(2)), b"\5\0\0\1" + bytes(6)


@pytest.mark.parametrize("scheme", ["http", "socks5h"])
def test_all_but_opened_addresses_go_through_the_operators_proxy(world, name, scheme):
    site, hidden = world.site(name), f"only-the-proxy-knows.{name}"
    private = "10.9.0.1" if scheme == "http" else "10.9.0.2"
    world.site(address=private, tls_ports=())
    world.dns.point("10.9.0.99", f"private.{name}")
    bare = world.address()
    names = dict.fromkeys([name, hidden, bare], site.address)
    proxy = Proxy(world, scheme, names, address=private)
    network = {"proxy": proxy.url, "allow_private": [{"cidr": private, "ports": [80]}]}

    with world.hutch(network=network) as server, create_on(server) as sandbox:
        assert curl(sandbox, f"https://{name} {hidden} {bare} {private}") == "hello" * 4
        for refused in "10.9.0.99", f"private.{name}", "unknown.test":
            assert connecting(sandbox, refused) == "ECONNREFUSED"
        expected = [f"{name}:443", f"{hidden}:80", f"{bare}:80", "unknown.test:80"]
        assert proxy.targets == expected

        sandbox.update_network({"allow_out": [name], "rules": rule(name, A="b")})
        assert connecting(sandbox, hidden) == "no such name"
        assert curl(sandbox, f"https://{name}") == "hello"
        assert site.requests[-1].headers["A"] == "b"
        assert PASSWORD not in logged(server, sandbox) + server.log()


def test_a_tenants_proxy_carries_what_the_policy_allows(world, hutch, make, name):
    site = world.site(name)
    proxy = Proxy(world, "socks5h", {name: site.address})
    sandbox = make(egress_proxy=proxy.option, allow_out=[name])
    assert curl(sandbox, f"https://{name}") == "hello"
    for refused in world.address(), proxy.listener.address:
        assert connecting(sandbox, refused, 1080) == "ECONNREFUSED"
    assert proxy.targets == [f"{name}:443"]
    assert PASSWORD not in repr(sandbox.get_info()) + sh(sandbox, "env")
    assert PASSWORD.encode() not in stored_bytes(hutch)


@pytest.mark.parametrize("other", ["private", "denied", "unlisted"])
def test_a_proxy_is_given_no_name_that_could_lead_where_it_may_not(world, make, name, other):
    site, second = world.site(name), "10.9.0.4" if other == "private" else world.address()
    world.dns.records[name][A].append(socket.inet_aton(second))
    proxy = Proxy(world, "socks5h", {site.address: site.address})
    sandbox = make(egress_proxy=proxy.option)
    assert site.address in sh(sandbox, f"getent ahostsv4 {name}")

    lists = {"denied": {"deny_out": [second]}, "unlisted": {"allow_out": [site.address]}}
    sandbox.update_network({"egress_proxy": proxy.option, **lists.get(other, {})})
    reply = curl(sandbox, site.address)
    assert (proxy.targets, reply) == ([f"{site.address}:80"], "hello")


def test_nothing_goes_out_when_the_tenants_proxy_refuses(world, hutch, make, name):
    site = world.site(name, tls_ports=())
    proxy = Proxy(world, "socks5h", {name: site.address})
    sandbox = make(egress_proxy=proxy.option | {"password": "wrong"})
    assert connecting(sandbox, name) == "ECONNREFUSED"
    assert site.connections == 0
    assert f"the proxy {proxy.address}" in logged(hutch, sandbox)


def test_a_tenants_proxy_cannot_be_at_a_private_address(world, hutch, make, name):
    proxy = Proxy(world, "socks5h", {}, address="10.9.0.3")
    sandbox = make(egress_proxy=proxy.option)
    assert connecting(sandbox, world.address()) == "ECONNREFUSED"
    assert proxy.listener.accepted == 0
    assert "it is a private address" in logged(hutch, sandbox)


@pytest.mark.parametrize("changed", ["address", "username", "password"])
def test_changing_the_proxy_resets_what_went_through_the_old_one(world, make, name, changed):
    address = world.address(name)
    proxy = Proxy(world, "socks5h", {name: address})
    sandbox = make(egress_proxy=proxy.option)
    held = Held(world, sandbox, name, address)
    sandbox.update_network(
        {"egress_proxy": proxy.option | {changed: f"{proxy.listener.address}:1081"}}
    )
    assert held.outcome() == "reset"


def test_sandboxes_trust_an_authority_only_once_the_operator_adds_it(world, name):
    world.site(name)
    with world.hutch(trusting=False) as server:
        assert "certificate problem" in curl(create_on(server), f"https://{name}")

        both = world.directory / "with-its-key.pem"
        both.write_text(world.authority.key.read_text() + world.authority.certificate.read_text())
        server.settings["network"] = {"ca_certificates": str(both)}
        server.restart()
        sandbox = create_on(server)
        assert curl(sandbox, f"https://{name}") == "hello"
        assert "PRIVATE KEY" not in sh(sandbox, "cat $SSL_CERT_FILE $NODE_EXTRA_CA_CERTS")

        count = "grep -c BEGIN $NODE_EXTRA_CA_CERTS"
        assert sh(sandbox, count) == "1"
        assert sh(create_on(server, network={"rules": rule(name, A="b")}), count) == "2"
