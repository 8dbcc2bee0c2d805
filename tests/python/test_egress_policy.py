"""A tenant's lists of where a sandbox may connect."""

from contextlib import suppress

import pytest
from e2b import ALL_TRAFFIC, CommandExitException
from egress_fixtures import *  # noqa: F403
from egress_fixtures import Held, connecting, curl, echo, inside, logged, rule
from helpers import at_once, attempt, create_on, each_pause, refusal, sh, try_create
from stand_in_servers import TXT
from waiting import wait_for

REFUSED = "ECONNREFUSED"


@pytest.fixture
def pair(world, name):
    """Two sites, each with an address of its own: `name`, and another."""
    return world.site(name, tls_ports=()), world.site(f"other-{name}", tls_ports=())


@pytest.fixture
def shared(world, name):
    """One server for `name` and for another."""
    return world.site(name, f"other-{name}", ports=(80, 8080), tls_ports=(443, 8443))


def assert_reaches_only_the_first(sandbox, pair, name):
    assert curl(sandbox, name) == "hello"
    assert connecting(sandbox, f"other-{name}") == "no such name"
    assert connecting(sandbox, pair[1].address) == REFUSED
    assert pair[1].connections == 0


@pytest.mark.parametrize(
    "options",
    [
        {"allow_internet_access": False},
        {"network": {"deny_out": [ALL_TRAFFIC]}},
        {"network": {"allow_out": []}},
    ],
    ids=str,
)
def test_a_sandbox_can_be_denied_everything(world, hutch, pair, name, options):
    with create_on(hutch, **options) as sandbox:
        assert connecting(sandbox, name) == "no such name"
        assert connecting(sandbox, pair[0].address) == REFUSED
        log = logged(hutch, sandbox)
    assert f"refused to look up {name}" in log
    assert f"refused a connection to {pair[0].address}:80" in log
    assert name not in world.dns.asked
    assert pair[0].connections == 0


@pytest.mark.parametrize("deny", [{}, {"deny_out": [ALL_TRAFFIC]}], ids=str)
def test_a_list_of_domains_allows_only_those(make, pair, name, deny):
    assert_reaches_only_the_first(make(allow_out=[name.upper()], **deny), pair, name)


def test_lists_of_addresses_and_ranges(world, make):
    addresses = [f"203.0.113.{last}" for last in (239, 240, 243, 244)]
    for address in addresses:
        world.listen(echo, address, 80)

    def reached(**network):
        sandbox = make(**network)
        return [int(connecting(sandbox, address) == "connected") for address in addresses]

    block = "203.0.113.240/30"
    assert reached(allow_out=[addresses[0]]) == [1, 0, 0, 0]
    assert reached(allow_out=[block]) == [0, 1, 1, 0]
    assert reached(deny_out=[block]) == [1, 0, 0, 1]
    assert reached(deny_out=[block], allow_out=[addresses[1]]) == [1, 1, 0, 1]


def test_a_denied_address_is_not_reached_by_its_name(make, pair, name):
    sandbox = make(deny_out=[pair[0].address])
    assert connecting(sandbox, name) == REFUSED
    assert curl(sandbox, f"other-{name}") == "hello"


def test_a_wildcard_covers_any_depth_and_no_lookalike(world, make, name):
    allowed, others = [name, f"a.{name}", f"a.b.{name}"], [f"a{name}", f"{name}.other.test"]
    world.site(*allowed, *others)
    sandbox = make(allow_out=[f"*.{name}"])
    assert curl(sandbox, " ".join(f"https://{each}" for each in allowed)) == "hello" * 3
    assert [connecting(sandbox, each) for each in others] == ["no such name"] * 2


def test_a_name_that_is_not_listed_is_never_looked_up(world, make, name):
    world.address(name)
    world.dns.records[f"leak-{name}"][TXT] = [b"\x01x"]
    sandbox = make(allow_out=[name])
    asked_before = len(world.dns.asked)
    for command in [
        f"getent hosts leak.{name}",
        f"RES_OPTIONS=use-vc getent hosts leak-{name}",
        f"""node -e 'require("dns").promises.resolveTxt("leak-{name}")'""",
        "getent hosts 203.0.113.99",
        "echo >/dev/tcp/198.51.100.53/53",
    ]:
        assert attempt(sandbox, command).exit_code != 0, command
    sh(sandbox, f"getent hosts {name}")
    assert set(world.dns.asked[asked_before:]) == {name}


@pytest.mark.parametrize("port", [443, 8443])
def test_a_shared_address_is_not_reached_under_another_tls_name(hutch, make, shared, name, port):
    sandbox, other = make(allow_out=[name]), f"other-{name}"
    assert curl(sandbox, f"https://{name}:{port}") == "hello"
    assert "reset" in curl(sandbox, f"https://{other}:{port} --connect-to ::{name}")
    assert "reset" in curl(sandbox, f"https://{shared.address}:{port}")
    assert len(shared.requests) == 1
    assert f"it asked for {other}" in logged(hutch, sandbox)


@pytest.mark.parametrize("port", [80, 8080])
def test_a_shared_address_is_not_reached_under_another_host(make, shared, name, port):
    sandbox, url, other = make(allow_out=[name]), f"{name}:{port}", f"other-{name}"
    kept_alive = curl(sandbox, f"{url} --next -w %{{http_code}} -H Host:{other} {url}")
    assert kept_alive.startswith(f"hellohutch: it asked for {other}")
    assert kept_alive.endswith("403")
    assert "hutch:" in curl(sandbox, f"--request-target http://{other}/ {url}")
    assert len(shared.requests) == 1


@pytest.mark.parametrize("port", [80, 8080])
@pytest.mark.parametrize("opening", [["G", "ET /"], ["GET /", " HTT"], ["\r\n", "GET /"]], ids=repr)
def test_a_request_that_comes_in_pieces_is_checked_too(world, make, name, port, opening):
    received = []

    def record(connection):
        data = b""
        try:
            while b"\r\n\r\n" not in data and (more := connection.recv(100)):
                data += more
        finally:
            received.append(data)

    world.listen(record, world.address(name), port)
    whole = "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n"
    pieces = [*opening, whole.removeprefix("".join(opening).lstrip())]
    source = f"""
        import contextlib, select, socket
        connection = socket.create_connection(("{name}", {port}))
        with contextlib.suppress(ConnectionError):
            for piece in {pieces!r}:
                connection.sendall(piece.encode())
                select.select([connection], [], [], 0.05)
    """
    inside(make(allow_out=[name]), source)
    wait_for(lambda: received, "the connection to end")
    assert b"other.test" not in received[0]


def exchanging(sandbox, name, said):
    """Sends to port 80, closes that direction, and returns all that comes back."""
    source = f"""
        import socket
        connection = socket.create_connection(("{name}", 80))
        connection.sendall({said.encode()!r})
        connection.shutdown(socket.SHUT_WR)
        print(connection.makefile().read())
    """
    return inside(sandbox, source)


def test_a_request_cannot_pass_for_ssh(world, make, name):
    heard = []

    def listen(connection):
        with suppress(ConnectionError):
            heard.append(connection.recv(1000))
        heard.append(b"")

    world.listen(listen, world.address(name), 80)
    said = f"SSH-2.0-x / HTTP/1.1\r\nHost: other-{name}\r\n\r\n"
    with suppress(CommandExitException):
        exchanging(make(allow_out=[name]), name, said)
    wait_for(lambda: heard, "the connection to end")
    assert heard[0] == b""


def test_a_client_that_half_closes_gets_its_reply(world, make, name):
    def answer_at_the_end(connection):
        connection.makefile("rb").read()
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nlate")

    world.listen(answer_at_the_end, world.address(name), 80)
    said = f"GET / HTTP/1.1\r\nHost: {name}\r\n\r\n"
    assert exchanging(make(allow_out=[name]), name, said).endswith("late")


def test_it_gets_a_reply_to_each_of_several_requests(make, shared, name):
    said = f"GET / HTTP/1.1\r\nHost: {name}\r\n\r\n" * 3
    assert exchanging(make(allow_out=[name]), name, said).count("hello") == 3


def test_a_tls_hello_that_comes_in_pieces_is_read(make, shared, name):
    source = f"""
        import socket, ssl
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        tls = ssl.create_default_context().wrap_bio(incoming, outgoing, server_hostname="{name}")
        try:
            tls.do_handshake()
        except ssl.SSLWantReadError:
            connection = socket.create_connection(("{name}", 443))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in outgoing.read():
            connection.send(bytes([byte]))
        print(connection.recv(1).hex())
    """
    assert inside(make(allow_out=[name]), source) == "16"


@pytest.mark.parametrize(
    ("port", "said"),
    [(7, "PING"), (7, "GET key\r\n"), (7, "\0\1"), (7, "x" * 40000), (443, "SSH-2.0-a\r\n")],
    ids=lambda value: repr(value)[:12],
)
def test_other_protocols_reach_an_allowed_domain(world, make, name, port, said):
    world.listen(echo, world.address(name), port)
    source = f"""
        import socket
        connection, said = socket.create_connection(("{name}", {port})), {said.encode()!r}
        connection.sendall(said)
        print(connection.makefile("rb").read(len(said)) == said)
    """
    assert inside(make(allow_out=[name]), source) == "True"


def test_a_server_that_speaks_first_is_heard(world, make, name):
    world.listen(lambda connection: connection.sendall(b"220 ready"), world.address(name), 25)
    assert sh(make(allow_out=[name]), f"cat </dev/tcp/{name}/25") == "220 ready"


def test_root_cannot_lift_the_policy(make, pair, name):
    sandbox = make(allow_out=[name])
    for command in [
        "ip route del default",
        "ip address add 203.0.113.1/32 dev lo",
        "ip link add way type dummy",
        "python3 -c 'import socket; socket.socket(type=socket.SOCK_RAW, proto=6)'",
        "python3 -c 'import socket; socket.socket().setsockopt(1, socket.SO_MARK, 1)'",
    ]:
        assert attempt(sandbox, command, user="root").exit_code != 0, command
    sh(sandbox, f"echo {pair[1].address} {name} >>/etc/hosts", user="root")
    assert connecting(sandbox, name, user="root") == REFUSED
    assert pair[1].connections == 0


def test_a_flood_of_refusals_does_not_flood_the_log(hutch, make):
    sandbox = make(allow_out=[])
    attempt(sandbox, "curl -s '203.0.113.1:[1000-1299]'")
    log = logged(hutch, sandbox)
    assert 50 <= log.count("refused a connection") <= 100
    assert "more is being refused" in log


@pytest.mark.parametrize(
    ("network", "words"),
    [
        ({"allowOut": ["https://a.test"]}, "leave out any scheme"),
        ({"allowOut": ["203.0.113.0/33"]}, "not an address"),
        ({"denyOut": ["203.0.113.0/33"]}, "deny_out"),
        ({"allowOut": "a.test"}, "allowOut"),
        ({"denyOut": ["a.test"]}, "only addresses can be denied"),
        ({"rules": rule("a.test", Host="b.test")}, "cannot set Host"),
        ({"rules": rule("a.test", A="b\r\nC: d")}, "control character"),
        ({"egressProxy": {"address": "a.test"}}, "proxy.example.com:1080"),
        ({"egressProxy": {"address": "x@a.test:1080"}}, "proxy.example.com:1080"),
        ({"egressProxy": {"address": "203.0.113.0/24:1080"}}, "proxy.example.com:1080"),
        ({"allow_out": ["a.test"]}, 'did you mean "allowOut"'),
        ({"dnsServers": ["203.0.113.1"]}, "dnsServers"),
    ],
    ids=str,
)
def test_a_bad_policy_is_refused_and_changes_nothing(hutch, make, network, words):
    assert words in refusal(try_create(hutch.api, network=network), 400)
    sandbox = make(allow_out=["kept.test"])
    update = hutch.api.request("PUT", f"/sandboxes/{sandbox.sandbox_id}/network", network)
    assert words in refusal(update, 400)
    assert sandbox.get_info().network["allow_out"] == ["kept.test"]


def test_an_update_replaces_the_policy(make, pair, name):
    sandbox = make(allow_out=[f"other-{name}"])
    sandbox.update_network({"allow_out": [name]})
    assert_reaches_only_the_first(sandbox, pair, name)
    sandbox.update_network({"allow_internet_access": False})
    assert connecting(sandbox, pair[0].address) == REFUSED
    sandbox.update_network({})
    assert curl(sandbox, f"{name} other-{name}") == "hello" * 2


@pytest.mark.parametrize("by", ["name", "address"])
def test_an_update_resets_only_what_it_no_longer_allows(world, make, name, by):
    names = [name, f"other-{name}"]
    addresses = [world.address(each) for each in names]
    hosts = names if by == "name" else addresses
    sandbox = make(allow_out=hosts)
    kept, lost = (Held(world, sandbox, *each) for each in zip(hosts, addresses, strict=True))
    sandbox.update_network({"allow_out": hosts[:1]})
    assert lost.outcome() == "reset"
    assert wait_for(lambda: lost.far_outcome, "the connection to end") == "reset"
    assert kept.still_works()


@pytest.mark.concurrent
def test_updates_race_with_connections(make, shared, name):
    sandbox = make()
    policies = [{}, {"allow_out": []}, {"allow_out": [name], "rules": rule(name, A="b")}] * 8
    urls = f"-kZ -H Connection:close '{name}/[1-200]' 'https://{name}/[1-100]'"
    at_once([lambda: curl(sandbox, urls), lambda: [*map(sandbox.update_network, policies)]])
    assert curl(sandbox, f"https://{name}/last") == "hello"
    assert shared.requests[-1].headers["A"] == "b"


@each_pause
def test_the_policy_survives_a_pause(make, pair, name, kind):
    sandbox = make()
    sandbox.update_network({"allow_out": [name]})
    sandbox.pause(keep_memory=kind == "full")
    assert_reaches_only_the_first(sandbox.connect(), pair, name)


def test_a_pause_resets_open_connections(world, make, name):
    sandbox = make()
    held = Held(world, sandbox, name, world.address(name))
    sandbox.pause()
    assert wait_for(lambda: held.far_outcome, "the connection to end") == "reset"
    sandbox.connect()
    assert held.outcome() == "reset"


def test_a_fork_has_the_policy_and_then_its_own(make, pair, name):
    sandbox = make(allow_out=[name])
    [copy] = sandbox.fork()
    with copy:
        sandbox.update_network({})
        assert_reaches_only_the_first(copy, pair, name)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_the_policy_survives_the_server(world, pair, name, end):
    with world.hutch() as server, create_on(server) as sandbox:
        address = world.address()
        sandbox.update_network({"allow_out": [name, address]})
        held = Held(world, sandbox, address, address)
        getattr(server, end)()
        far_outcome = wait_for(lambda: held.far_outcome, "the connection to end")
        server.start()
        assert (held.outcome(), far_outcome) == ("reset", "reset")
        assert_reaches_only_the_first(sandbox, pair, name)


def test_the_operator_can_turn_the_network_off(world, pair, name):
    with world.hutch(network={"enabled": False}) as server, create_on(server) as sandbox:
        assert connecting(sandbox, pair[0].address) == "ENETUNREACH"
        assert connecting(sandbox, name) == "no such name"
        assert "no network" in refusal(try_create(server.api, network={"allowOut": [name]}), 400)
    assert name not in world.dns.asked
