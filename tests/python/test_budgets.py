"""No tenant, and no client without a key, can use up what the server needs for the others."""

import select
import socket
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import pytest
from helpers import (
    MIB,
    PROCESS,
    at_once,
    b64,
    collect,
    create,
    output,
    refusal,
    rpc_refusal,
    start,
    tenant,
    try_create,
)
from raw import encode, read_reply, read_response
from waiting import PATIENCE_S, wait_for

CONNECTIONS = 64
STREAMS_FOR_ONE_TENANT = CONNECTIONS * 3 // 8


@pytest.fixture
def cramped(make_server):
    """A server whose limit on open files allows it only CONNECTIONS."""
    server = make_server(start=False)
    server.launcher = ["prlimit", f"--nofile={6 * CONNECTIONS}"]
    return server.start()


def test_sandboxes_are_admitted_up_to_the_tenants_cap_and_the_servers(make_server):
    server = make_server(admission={"sandboxes": 3, "tenant_sandboxes": 2})
    other = tenant(server, "other")
    first, _ = create(server.api)
    create(server.api)
    over_own = try_create(server.api)
    create(other)
    over_all = try_create(other)
    assert "tenant_sandboxes" in refusal(over_own, 429)
    assert "admission.sandboxes" in refusal(over_all, 503)
    assert int(over_own.headers["Retry-After"]) > 0 and int(over_all.headers["Retry-After"]) > 0

    server.restart()
    refusal(try_create(other), 503)
    server.api.delete(f"/sandboxes/{first}").expect(204)
    create(other)


@pytest.mark.concurrent
def test_creates_that_race_do_not_pass_the_cap(make_server):
    server = make_server(admission={"tenant_sandboxes": 5})
    replies = at_once([partial(try_create, server.api)] * 16)
    assert sorted(reply.status for reply in replies) == [201] * 5 + [429] * 11


def test_a_tenant_that_holds_many_streams_hinders_only_its_own(cramped):
    sandbox_id, greedy = create(cramped.api)
    _, other = create(tenant(cramped, "other"))
    with ExitStack() as streams:
        for _ in range(STREAMS_FOR_ONE_TENANT):
            streams.enter_context(start(greedy, "exec sleep 600")[1])
        assert rpc_refusal(greedy.post(PROCESS + "List", {})) == "resource_exhausted"
        assert output(other, "echo served") == "served"
        cramped.api.get(f"/sandboxes/{sandbox_id}").expect(200)
    wait_for(lambda: greedy.post(PROCESS + "List", {}).status == 200, "the budget to come back")


@pytest.mark.parametrize("sent", [b"", b"GET /hea"], ids=["silent", "slow"])
def test_connections_that_ask_for_nothing_make_way_and_streams_do_not(cramped, sent):
    _, envd = create(cramped.api)
    pid, stream = start(envd, "head -c 4")
    with ExitStack() as connections:
        for _ in range(3 * CONNECTIONS):
            connections.enter_context(cramped.api.socket()).sendall(sent)
        request = {"process": {"pid": pid}, "input": {"stdin": b64(b"kept")}}
        envd.post(PROCESS + "SendInput", request).expect(200)
    assert collect(stream)["stdout"] == b"kept"


def test_keyless_clients_that_never_read_their_replies_make_way(cramped):
    requests = cramped.api.with_key(None).head("GET", "/v2/sandboxes") * 1000

    def all_threads_asleep():
        stats = Path(f"/proc/{cramped.pid}/task").glob("*/stat")
        with suppress(OSError):  # A thread has ended.
            return all(") S " in stat.read_text() for stat in stats)

    with ExitStack() as stack:
        for _ in range(CONNECTIONS + 4):
            connection = stack.enter_context(socket.socket())
            # Small segments keep the kernel's buffers small, so that the replies soon fill them.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
            connection.connect(cramped.api.address)
            with suppress(ConnectionError):
                connection.send(requests, socket.MSG_DONTWAIT)
            wait_for(all_threads_asleep, "the server to be stuck on its replies")
        cramped.api.get("/v2/sandboxes").expect(200)


def test_a_tenant_may_hold_only_so_much_in_request_bodies(make_server):
    server = make_server()
    _, greedy = create(server.api)
    _, other = create(tenant(server, "other"))

    def input_for(envd, script):
        pid, stream = start(envd, script)
        stream.close()
        return {"process": {"pid": pid}, "input": {"stdin": b64(bytes(11 * MIB))}}

    body = encode(input_for(greedy, "sleep 600"))
    headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
    with ExitStack() as stack:
        connections = [stack.enter_context(greedy.socket()) for _ in range(7)]
        for connection in connections:
            with suppress(ConnectionError):
                connection.sendall(greedy.head("POST", PROCESS + "SendInput", headers) + body)
        answered = select.select(connections, [], [], PATIENCE_S)[0]
        assert 0 < len(answered) < len(connections)
        assert rpc_refusal(read_reply(read_response(answered[0]))) == "resource_exhausted"
        other.post(PROCESS + "SendInput", input_for(other, "cat > /dev/null")).expect(200)

    again = input_for(greedy, "cat > /dev/null")
    wait_for(lambda: greedy.post(PROCESS + "SendInput", again).status == 200, "the budget")


def test_a_tenant_that_uses_up_its_share_cannot_keep_the_operator_out(cramped):
    greedy = tenant(cramped, "greedy")
    sandbox, _ = create(greedy)
    with ExitStack() as stalled:

        def is_full():
            connection = stalled.enter_context(greedy.socket())
            connection.sendall(greedy.head("POST", "/v2/sandboxes", {"Content-Length": "9"}))
            return greedy.get("/v2/sandboxes").status == 429

        wait_for(is_full, "the tenant's share to be used up")
        visitor = cramped.operator.with_headers({"Hutch-Tenant": "greedy"})
        visitor.delete(f"/sandboxes/{sandbox}").expect(204)
