"""Malformed and oversized HTTP, and the corners of the protocol that are not malformed."""

import random
import socket
from contextlib import suppress

import pytest
from helpers import MIB, OCTET_STREAM, listed_ids, refusal
from raw import encode, read_reply, read_response

GET = b"GET /health HTTP/1.1\r\nHost: test\r\n"
POST = b"POST /health HTTP/1.1\r\nHost: test\r\n"
CHUNKED = {"Transfer-Encoding": "chunked", "Content-Type": "application/json"}

MALFORMED = {
    "not HTTP": (400, b"hello there\r\n\r\n"),
    "a TLS greeting": (400, b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03"),
    "a NUL in the path": (400, b"GET /a\0b HTTP/1.1\r\n\r\n"),
    "no colon in a header": (400, GET + b"no colon\r\n\r\n"),
    "a space before the colon": (400, GET + b"Name : value\r\n\r\n"),
    "a NUL in a header": (400, GET + b"Name: a\0b\r\n\r\n"),
    "a negative length": (400, POST + b"Content-Length: -1\r\n\r\n"),
    "a length past 64 bits": (400, POST + b"Content-Length: " + b"9" * 30 + b"\r\n\r\n"),
    "two lengths": (400, POST + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab"),
    "a length and chunks": (400, POST + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n"),
    "a long header": (431, GET + b"Name: " + b"x" * 70_000 + b"\r\n\r\n"),
    "a long path": (431, b"GET /" + b"x" * 70_000 + b" HTTP/1.1\r\n\r\n"),
    "many headers": (431, GET + b"Name: value\r\n" * 6000 + b"\r\n"),
}


def exchange(client, request):
    with client.socket() as connection:
        connection.sendall(request)
        return read_reply(read_response(connection))


@pytest.mark.parametrize(("status", "request_bytes"), MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_request_gets_an_error_and_a_closed_connection(victim, status, request_bytes):
    with victim.api.socket() as connection:
        connection.sendall(request_bytes)
        refusal(read_reply(read_response(connection)), status)
        assert connection.recv(1) == b""


@pytest.mark.parametrize(
    "body", [b"zz\r\n", b"-1\r\n", b"f" * 20 + b"\r\n", b"1\r\nab\r\n"], ids=repr
)
def test_a_malformed_chunk_is_refused(victim, body):
    refusal(exchange(victim.api, victim.api.head("POST", "/v2/sandboxes", CHUNKED) + body), 400)


@pytest.mark.parametrize(
    "path", ["/nowhere", "//", "/sandboxes/", "/sandboxes/a/b/c", "/../health"]
)
def test_an_unknown_path_is_not_found(victim, path):
    refusal(victim.api.get(path), 404)


def test_a_wrong_method_is_told_apart_from_a_wrong_path(victim):
    refusal(victim.api.request("PUT", "/v2/sandboxes", {}), 405)


@pytest.mark.parametrize("suffix", ["%", "%zz", "%00", "%ff", "%2Fconnect", "x" * 5000], ids=len)
def test_a_mangled_id_names_no_sandbox(victim, suffix):
    reply = victim.api.delete(f"/sandboxes/{victim.id}{suffix}")
    assert reply.status in (400, 404)
    refusal(reply, reply.status)


@pytest.mark.parametrize("sandbox_id", ["../records", "\xff", "x" * 5000], ids=len)
def test_a_mangled_routing_header_names_no_sandbox(victim, sandbox_id):
    reply = victim.envd.get("/health", headers={"E2b-Sandbox-Id": sandbox_id})
    assert refusal(reply, 502) == "The sandbox was not found"


def test_an_oversized_body_is_refused_before_it_is_sent(victim):
    head = victim.api.head("POST", "/v2/sandboxes", {"Content-Length": str(MIB + 1)})
    refusal(exchange(victim.api, head), 413)


def test_a_body_at_the_limit_is_taken_and_a_longer_one_is_cut_off(victim):
    def post(size):
        body = encode({"timeout": 300}).ljust(size)
        return victim.api.post(f"/sandboxes/{victim.id}/timeout", body=iter([body]))

    post(MIB).expect(204)
    refusal(post(MIB + 1), 413)


def test_a_request_may_arrive_a_byte_at_a_time_and_in_any_case(victim):
    head = victim.api.head("POST", f"/sandboxes/{victim.id}/timeout", CHUNKED)
    head = head.replace(b"X-API-Key", b"x-api-KEY")
    with victim.api.socket() as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in head + b'b;note=x\r\n{"timeout":\r\n4\r\n300}\r\n0\r\nTrailer: x\r\n\r\n':
            connection.sendall(bytes([byte]))
        read_reply(read_response(connection)).expect(204)


def statuses_of(client, requests):
    with client.socket() as connection, connection.makefile("rb") as replies:
        connection.sendall(requests + client.head("GET", "/health", {"Connection": "close"}))
        return [int(reply[:3]) for reply in replies.read().split(b"HTTP/1.1 ")[1:]]


def test_pipelined_requests_are_answered_in_order(victim):
    paths = ["/health", "/nowhere", "/v2/sandboxes"]
    requests = b"".join(victim.api.head("GET", path) for path in paths)
    assert statuses_of(victim.api, requests) == [204, 404, 200, 204]


def test_the_body_of_a_refused_request_is_never_taken_for_a_request(victim):
    inner = victim.api.head("DELETE", f"/sandboxes/{victim.id}")
    outer = victim.api.head("POST", "/nowhere", {"Content-Length": str(len(inner))})
    assert statuses_of(victim.api, outer + inner) in ([404], [404, 204])
    assert listed_ids(victim.api) == [victim.id]


def test_a_client_that_expects_to_be_told_to_continue_is(victim):
    headers = OCTET_STREAM | {"Content-Length": "4", "Expect": "100-continue"}
    with victim.envd.socket() as connection:
        connection.sendall(victim.envd.head("POST", "/files?path=note", headers))
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b"text")
        read_reply(read_response(connection)).expect(200)


def test_an_offer_to_upgrade_is_ignored(victim):
    offer = {"Connection": "Upgrade", "Upgrade": "h2c"}
    victim.api.post(f"/sandboxes/{victim.id}/timeout", {"timeout": 300}, headers=offer).expect(204)


def test_an_http_1_0_client_is_served_and_sent_no_chunks(victim):
    head = victim.envd.head("GET", "/files?path=/proc/version").replace(b"HTTP/1.1", b"HTTP/1.0")
    reply = exchange(victim.envd, head)
    assert reply.body.startswith(b"Linux")
    assert "Transfer-Encoding" not in reply.headers


def test_randomly_damaged_requests_do_no_harm(victim):
    body = encode({"path": "/etc", "depth": 1})
    sized = {"Content-Type": "application/json", "Content-Length": str(len(body))}
    originals = [
        victim.envd.head("POST", "/filesystem.Filesystem/Stat", sized) + body,
        victim.envd.head("GET", "/files?path=%2Fetc%2Fhosts", {"Range": "bytes=1-5"}),
        victim.api.head("GET", "/v2/sandboxes?limit=5&metadata=a%253Db&state=running"),
    ]
    dice = random.Random(0)
    statuses = set()
    for _ in range(600):
        damaged = bytearray(dice.choice(originals))
        at = dice.randrange(len(damaged))
        damaged[at : at + dice.randrange(4)] = dice.randbytes(dice.randrange(4))
        with victim.api.socket() as connection, suppress(ConnectionError):
            connection.sendall(damaged)
            connection.shutdown(socket.SHUT_WR)
            statuses.add(connection.recv(12)[9:])
    assert b"400" in statuses and b"500" not in statuses
