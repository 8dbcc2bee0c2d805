"""How connections and lookups are carried, for a sandbox that may go anywhere."""

import hashlib
import os
import queue
import struct
import threading

import pytest
from egress_fixtures import *  # noqa: F403
from egress_fixtures import Held, connecting, curl, echo, inside, logged, rule
from helpers import (
    MIB,
    at_once,
    attempt,
    create,
    create_on,
    idle_footprint,
    output,
    sh,
    wait_for_footprint,
)
from stand_in_servers import SRV, TXT, dns_name, reset
from stand_ins import HOST_ADDRESS
from waiting import PATIENCE_S, wait_for

# Asks by UDP or TCP, and prints the answer in hex.
ASK = """
    import socket, struct
    labels = b"".join(bytes([len(l)]) + l.encode() for l in {name!r}.split("."))
    query = struct.pack(">6H", 77, 0x100, 1, 0, 0, 0) + labels + struct.pack(">BHH", 0, {kind}, 1)
    connection = socket.socket(type=socket.SOCK_{transport})
    connection.connect(({server!r}, 53))
    if connection.type == socket.SOCK_DGRAM:
        connection.send(query)
        print(connection.recv(65536).hex())
    else:
        connection.sendall(struct.pack(">H", len(query)) + query)
        stream = connection.makefile("rb")
        print(stream.read(int.from_bytes(stream.read(2))).hex())
"""


@pytest.fixture(scope="module")
def box(hutch):
    with create_on(hutch) as sandbox:
        yield sandbox


def ask(sandbox, name, kind, transport="DGRAM", server="192.0.0.1"):
    source = ASK.format(name=name, kind=kind, transport=transport, server=server)
    return bytes.fromhex(inside(sandbox, source))


def test_curl_fetches_by_http_and_https(world, box, name):
    site = world.site(name)
    urls = f"http://{name}/a https://{name}/b http://{site.address}/c"
    assert curl(box, urls) == "hello" * 3
    assert [request.path for request in site.requests] == ["/a", "/b", "/c"]
    assert {request.peer[0] for request in site.requests} == {HOST_ADDRESS}
    assert "proxy" not in sh(box, "env").lower()


def test_a_program_sees_the_real_address_of_its_peer(world, box, name):
    address = world.site(name, tls_ports=()).address
    assert curl(box, f"-o /dev/null -w %{{remote_ip}} {name}") == address


def test_connect_fails_when_nothing_listens(world, hutch, box, name):
    assert connecting(box, world.address(name), 81) == "ECONNREFUSED"
    assert connecting(box, name, 82) == "ECONNREFUSED"
    assert f"a connection to {name}:82 failed" in logged(hutch, box)


def test_an_unknown_name_does_not_resolve(box, name):
    assert connecting(box, name) == "no such name"


def test_names_in_the_hosts_own_table_resolve(world, box, name):
    site = world.site(tls_ports=())
    with world.hosts_file.open("a") as table:
        table.write(f"{site.address} {name}\n")
    assert curl(box, name) == "hello"
    assert name not in world.dns.asked


def test_a_name_with_only_an_ipv6_address_is_reached(world, box, name):
    world.host.ip("address add 2001:db8::1/64 dev uplink nodad")
    world.internet.ip("address add 2001:db8::2/64 dev downlink nodad")
    world.site(name, address="2001:db8::2", tls_ports=())
    assert curl(box, name) == "hello"


@pytest.mark.parametrize("transport", ["DGRAM", "STREAM"])
def test_txt_and_srv_records_are_passed_on(world, box, name, transport):
    records = {TXT: b"\x0bsome words!", SRV: struct.pack(">3H", 1, 2, 5222) + dns_name("to.test")}
    for kind, data in records.items():
        world.dns.records[name][kind] = [data]
        answer = ask(box, name, kind, transport)
        assert struct.unpack(">4H", answer[:8]) == (77, 0x8180, 1, 1)
        assert answer.endswith(data)


def test_a_long_answer_is_sent_only_by_tcp(world, box, name):
    texts = [bytes([200]) + bytes([letter]) * 200 for letter in b"abcdef"]
    world.dns.records[name][TXT] = texts
    assert struct.unpack(">4H", ask(box, name, TXT)[:8]) == (77, 0x8380, 1, 0)
    assert all(text in ask(box, name, TXT, "STREAM") for text in texts)


def test_the_c_library_resolves_over_tcp(world, box, name):
    address = world.address(name)
    assert sh(box, f"RES_OPTIONS=use-vc getent ahostsv4 {name}").startswith(address)


def test_a_query_for_any_name_server_is_answered(world, box, name):
    world.dns.records[name][TXT] = [b"\x02hi"]
    assert ask(box, name, TXT, server=world.address()).endswith(b"\x02hi")


def test_other_udp_fails_at_once(world, box):
    result = attempt(box, f"echo x >/dev/udp/{world.address()}/443")
    assert "Operation not permitted" in result.stderr


def test_a_sandbox_still_talks_to_itself(box):
    source = """
        import socket
        for address in "127.0.0.1", "127.0.0.53", "192.0.0.2":
            with socket.create_server(("", 0)) as server:
                socket.create_connection((address, server.getsockname()[1])).send(b"tcp")
                print(server.accept()[0].recv(3).decode(), end=" ")
            with socket.socket(type=socket.SOCK_DGRAM) as server:
                server.bind(("", 0))
                server.sendto(b"udp", (address, server.getsockname()[1]))
                print(server.recv(3).decode(), end=" ")
    """
    assert inside(box, source).split() == ["tcp", "udp"] * 3


def test_a_listener_inside_does_not_catch_what_is_for_outside(world, box):
    address = world.address()
    world.listen(lambda connection: connection.sendall(b"outside"), address, 8123)
    source = f"""
        import socket
        with socket.create_server(("", 8123)):
            print(socket.create_connection(("{address}", 8123)).recv(9).decode())
    """
    assert inside(box, source) == "outside"


@pytest.mark.concurrent
def test_bytes_arrive_whole_both_ways_and_after_a_half_close(world, box):
    address = world.address()
    world.listen(echo, address, 7)
    source = f"""
        import os, socket, threading
        sent = os.urandom(48 << 20)
        connection = socket.create_connection(("{address}", 7))
        send = lambda: (connection.sendall(sent), connection.shutdown(socket.SHUT_WR))
        threading.Thread(target=send).start()
        print(connection.makefile("rb").read() == sent)
    """
    assert inside(box, source) == "True"


def test_a_sandbox_can_send_on_after_the_server_has_finished(world, box):
    address, received = world.address(), queue.Queue()

    def listen_only(connection):
        connection.shutdown(1)
        received.put(len(connection.makefile("rb").read()))

    world.listen(listen_only, address, 7)
    source = f"""
        import socket
        with socket.create_connection(("{address}", 7)) as connection:
            assert connection.recv(1) == b""
            connection.sendall(bytes(8 << 20))
    """
    inside(box, source)
    assert received.get(timeout=PATIENCE_S) == 8 * MIB


def test_a_slow_reader_gets_all_that_a_departed_server_sent(world, box):
    address, content = world.address(), os.urandom(2 * MIB)
    world.listen(lambda connection: connection.sendall(content), address, 7)
    source = f"""
        import hashlib, socket
        connection, digest = socket.create_connection(("{address}", 7)), hashlib.sha256()
        connection.shutdown(socket.SHUT_WR)
        while data := connection.recv(50):
            digest.update(data)
        print(digest.hexdigest())
    """
    assert inside(box, source) == hashlib.sha256(content).hexdigest()


def test_a_reset_by_the_server_is_not_shown_as_a_clean_end(world, box):
    address = world.address()
    world.listen(lambda connection: (connection.recv(1), reset(connection)), address, 7)
    # What is still on its way to the server must not hide the reset.
    source = f"""
        import socket
        endings = set()
        for size in [1, 1 << 20] * 100:
            with socket.create_connection(("{address}", 7)) as connection:
                try:
                    connection.sendall(bytes(size))
                    endings.add(repr(connection.recv(1)))
                except OSError as failure:
                    endings.add(type(failure).__name__)
        print(*endings)
    """
    assert inside(box, source) == "ConnectionResetError"


def test_a_reset_by_the_sandbox_is_not_shown_as_a_clean_end(world, box):
    address, endings = world.address(), queue.Queue()

    def flood(connection):
        try:
            connection.sendall(bytes(MIB))
            endings.put(connection.recv(1))
        except OSError as failure:
            endings.put(type(failure))

    world.listen(flood, address, 7)
    source = f"""
        import socket
        for _ in range(200):
            with socket.create_connection(("{address}", 7)) as connection:
                connection.recv(1)  # Closing with more unread resets it.
    """
    inside(box, source)
    assert {endings.get(timeout=PATIENCE_S) for _ in range(200)} == {ConnectionResetError}


def test_killing_a_sandbox_ends_its_connections(world, make):
    sandbox, address = make(), world.address()
    held = Held(world, sandbox, address, address)
    sandbox.kill()
    assert wait_for(lambda: held.far_outcome, "the connection to end") in ("reset", "closed")


def test_connections_beyond_the_cap_are_refused_until_one_closes(world):
    address = world.address()
    world.listen(echo, address, 7)
    source = f"""
        import socket
        def connect():
            try:
                return socket.create_connection(("{address}", 7))
            except ConnectionRefusedError:
                return None
        held = [connect() for _ in range(7)]
        print(*(int(bool(connection)) for connection in held))
        held[0].close()
        while not connect():
            pass
    """
    with world.hutch(network={"connections": 5}) as server, create_on(server) as sandbox:
        assert inside(sandbox, source) == "1 1 1 1 1 0 0"
        assert "network.connections" in logged(server, sandbox)


@pytest.mark.concurrent
def test_many_connections_at_once_leave_no_thread_or_descriptor(world, name):
    site = world.site(name)
    stuck = threading.Event()
    site.pages["/stuck"] = lambda _: stuck.wait()
    policies = [{}, {"allowOut": [name]}, {"rules": rule(name, A="b")}]

    def use(network):
        sandbox_id, envd = create(server.api, network=network)
        urls = f"'http://{name}/[1-40]' 'https://{name}/[1-40]'"
        assert output(envd, f"curl -sSkZ -H Connection:close {urls}") == "hello" * 80
        output(envd, f"! curl {name}:81 && ! curl unknown.test && ! curl 10.9.0.1")
        path = f"/stuck?{sandbox_id}"
        output(envd, f"setsid curl https://{name}{path} >/dev/null 2>&1 &")
        wait_for(lambda: any(r.path == path for r in site.requests), "a request that hangs")
        server.api.delete(f"/sandboxes/{sandbox_id}").expect(204)

    with world.hutch() as server:
        level = idle_footprint(server)
        at_once([lambda network=network: use(network) for network in policies])
        wait_for_footprint(server, level)
    stuck.set()
