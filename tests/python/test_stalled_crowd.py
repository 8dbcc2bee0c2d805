"""A thousand clients at once that stop before their head, in their body, or reading a reply."""

import itertools
import resource
import select
import socket
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from helpers import (
    OCTET_STREAM,
    PROCESS,
    host_pids,
    idle_footprint,
    output,
    start,
    status_field,
    tenant,
    wait_for_footprint,
)
from pressure import Bystander, check_a_whole_life, check_calm, is_asleep, measured
from raw import STREAM_HEADERS, frame
from server import Server
from waiting import IS_SANITIZED, PATIENCE_S, wait_for

CROWD = 1000
COMMANDS = 19
CROWD_MB = 800 if IS_SANITIZED else 200  # About three times what they take.
HALF_OF_A_BODY = {"Content-Type": "application/json", "Content-Length": "24"}


@pytest.fixture(scope="module")
def site():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (before[1], before[1]))
    with closing(Server()) as server:
        measured(server)
        yield SimpleNamespace(
            server=server, api=tenant(server, "crowd"), other=Bystander(server.api)
        )
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def before_the_head(api, envd):
    return [b"", b"POST /v2/sandboxes HTTP/1.1\r\nX-API-"]


def in_the_body(api, envd):
    return [
        api.head("POST", "/v2/sandboxes", HALF_OF_A_BODY) + b'{"templateID"',
        envd.head("POST", "/files?path=half", HALF_OF_A_BODY | OCTET_STREAM) + bytes(12),
        envd.head("POST", PROCESS + "List", HALF_OF_A_BODY) + b"{",
    ]


def in_the_body_with_no_key(api, envd):
    return in_the_body(api.with_key(None), envd.with_headers({"X-Access-Token": None}))


def not_reading_a_stream(api, envd):
    """Most share commands, since a thousand of those would take long to start."""
    output(envd, "truncate -s 1G sparse")
    flood = "until [ -e go ]; do sleep 0.2; done; exec head -c 2M /dev/zero"
    requests = [envd.head("GET", "/files?path=sparse")]
    for _ in range(COMMANDS):
        pid, stream = start(envd, flood)
        stream.close()
        body = frame({"process": {"pid": pid}})
        headers = STREAM_HEADERS | {"Content-Length": len(body)}
        requests.append(envd.head("POST", PROCESS + "Connect", headers) + body)
    return requests


def not_reading_with_no_key(api, envd):
    return [api.with_key(None).head("GET", "/v2/sandboxes") * 100]


# Those who have begun a head get only 10 s to finish it.
STILL_WAITING = {before_the_head: CROWD // 2, in_the_body: CROWD}


def connect(address, request):
    client = socket.socket()
    # Small segments keep the kernel's buffers small, so that replies soon fill them.
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
    client.settimeout(PATIENCE_S)
    client.connect(address)
    client.sendall(request)
    return client


def memory_mb(server):
    return int(status_field(server.pid, "VmRSS")) / 1024


def is_held_back(sandbox):
    commands = output(sandbox.envd, "ps -o stat= -C head || true").split()
    guest = host_pids(sandbox.id)["hutch-guest"]
    return [state[0] for state in commands] == ["S"] * COMMANDS and is_asleep(guest)


def count_waiting(clients):
    """Those that have been neither answered nor hung up on."""
    poll = select.poll()
    for client in clients:
        poll.register(client, select.POLLIN)
    return len(clients) - len(poll.poll(0))


def gather(stack, api, requests):
    turns = itertools.islice(itertools.cycle(requests), CROWD)
    return [stack.enter_context(connect(api.address, request)) for request in turns]


@pytest.mark.parametrize(
    "stall",
    [
        before_the_head,
        in_the_body,
        in_the_body_with_no_key,
        not_reading_a_stream,
        not_reading_with_no_key,
    ],
)
def test_others_are_served_and_all_comes_back_when_the_crowd_leaves(site, stall):
    server = site.server
    level = idle_footprint(server)
    doomed, own = Bystander(server.api), Bystander(site.api)
    own.check()
    before_mb = memory_mb(server)
    with ExitStack() as stack:
        clients = gather(stack, site.api, stall(site.api, own.envd))
        if stall is not_reading_a_stream:
            assert all(client.recv(12) == b"HTTP/1.1 200" for client in clients)
            output(own.envd, "touch go")
            wait_for(lambda: is_held_back(own), "every command to wait for its readers")
        site.other.check()
        doomed.kill()
        check_a_whole_life(server.api)
        assert count_waiting(clients) >= STILL_WAITING.get(stall, 0), "the crowd has not stalled"
        check_calm(server)
        own.check()
        assert memory_mb(server) - before_mb < CROWD_MB
    own.check()
    own.kill()
    wait_for_footprint(server, level)
