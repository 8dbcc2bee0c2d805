"""A guest that sends malformed, oversized, endless or no frames harms only its own sandbox."""

import itertools
import json
import random
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
import stand_in_guest as wire
from helpers import (
    FILESYSTEM,
    MIB,
    OCTET_STREAM,
    PROCESS,
    b64,
    create,
    fork,
    idle_footprint,
    output,
    pause,
    peak_memory_mb,
    resume,
    tenant,
    wait_for_footprint,
    wait_until_removed,
)
from mcp_calls import HEADERS, Agent
from pressure import Bystander, check_calm, measured
from raw import STREAM_HEADERS, encode, read_reply, read_response
from raw import frame as envelope
from server import Server
from stand_in_guest import HANG_UP, LISTEN, frame, header, standing_in
from waiting import wait_for
from workspace_fixtures import kept

JSON = {"Content-Type": "application/json"}
PID = {"process": {"pid": 2}}
GROWTH_MB = 160  # Three listings of 32 MiB at once, and room for a sanitizer's own needs.
A_FILE = {"path": b"/f", "owner": b"root", "group": b"root", "mode": 0o100644}
LONG = b"x" * 3000


def call(method, message):
    return "POST", method, JSON, encode(message)


def stream(method, message):
    return "POST", method, STREAM_HEADERS, envelope(message)


REQUESTS = {
    "start": stream(PROCESS + "Start", {"process": {"cmd": "true"}}),
    "attach": stream(PROCESS + "Connect", PID),
    "commands": call(PROCESS + "List", {}),
    "input": call(PROCESS + "SendInput", PID | {"input": {"stdin": b64(b"text")}}),
    "signal": call(PROCESS + "SendSignal", PID | {"signal": 9}),
    "stat": call(FILESYSTEM + "Stat", {"path": "f"}),
    "remove": call(FILESYSTEM + "Remove", {"path": "f"}),
    "listing": call(FILESYSTEM + "ListDir", {"path": "/"}),
    "watch": stream(FILESYSTEM + "WatchDir", {"path": "/"}),
    "events": call(FILESYSTEM + "GetWatcherEvents", {"watcherId": "w"}),
    "download": ("GET", "/files?path=f", {}, b""),
    "upload": ("POST", "/files?path=f", OCTET_STREAM, bytes(1000)),
    "port": ("GET", "/", {"E2b-Sandbox-Port": "8000"}, b""),
}

TOOLS = {
    "sandbox_run": {"code": "true"},
    "sandbox_read_file": {"path": "f"},
    "sandbox_write_file": {"path": "f", "content": "text"},
    "sandbox_url": {"port": 8000},
    "artifact_list": {},
}


def send(client, method, path, headers, body):
    connection = client.socket()
    connection.sendall(client.head(method, path, headers | {"Content-Length": len(body)}) + body)
    return connection


def send_tool_call(agent, name):
    params = {"name": name, "arguments": TOOLS[name]}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return send(agent.client, "POST", "/mcp", JSON | HEADERS, encode(message))


def complaint(connection):
    """The message of the error with which a request ends."""
    with connection:
        reply = read_reply(read_response(connection))
    if reply.status == 200:
        assert reply.headers["Content-Type"] == STREAM_HEADERS["Content-Type"], reply
        return json.loads(reply.body[reply.body.rindex(b'{"error"') :])["error"]["message"]
    return reply.json()["message"]


def saying(*pieces):
    return lambda request: pieces


def endlessly(size):
    """Answers each request properly, with pieces of about this size, and never finishes."""
    text = b"x" * size
    data = frame(wire.DATA, stream=1, bytes=text)
    event = frame(wire.EVENT, name=text, change=0)
    started = frame(wire.STARTED, pid=2)
    answers = {
        wire.START: [started, data],
        wire.ATTACH: [started, data],
        wire.LIST: [frame(wire.COMMAND, pid=2, program=text)],
        wire.LIST_DIR: [frame(wire.ENTRY, **A_FILE, target=text)],
        wire.READ: [frame(wire.CONTENT), data],
        wire.WATCH: [started, event],
        wire.WATCHER_POLL: [event],
        wire.DIAL: [started, LISTEN, b"HTTP/1.1 200 OK\r\n\r\n", text],
        wire.CHANGES: [frame(wire.SCOPE, name=b"/" + text[:200])],
        wire.RESOLVE: [frame(wire.FOUND, name=b"/workspace/data/f"), data],
    }

    def answer(request):
        *first, more = answers.get(request, [data])
        return itertools.chain(first, itertools.repeat(more * (MIB // len(more) + 1)))

    return answer


@pytest.fixture(scope="module")
def site():
    with closing(Server(artifacts={"file_mb": 8})) as server:
        measured(server)
        yield SimpleNamespace(
            server=server, bystander=Bystander(server.api), count=itertools.count()
        )


@pytest.fixture
def broken(site):
    """An agent's sandbox, which must afterwards be killed with no harm left behind."""
    server = site.server
    site.bystander.check()
    Path(f"/proc/{server.pid}/clear_refs").write_text("5")  # Forgets the peak so far.
    level, peak = idle_footprint(server), peak_memory_mb(server.pid)
    api = tenant(server, f"broken{next(site.count)}")
    agent = Agent(api)
    agent.sh("echo stored > stored")
    sandbox_id = agent.sandbox()["sandboxId"]
    token = api.get(f"/sandboxes/{sandbox_id}").expect(200)["envdAccessToken"]

    with ExitStack() as stack:
        broken = SimpleNamespace(
            server=server,
            growth_mb=GROWTH_MB,
            bystander=site.bystander,
            api=api,
            agent=agent,
            id=sandbox_id,
            envd=api.inside(sandbox_id, token),
            answer=lambda answer: stack.enter_context(standing_in(server, sandbox_id, answer)),
        )
        yield broken
        assert api.delete(f"/sandboxes/{sandbox_id}").status in (204, 404)
        wait_until_removed(server, sandbox_id)
        wait_for_footprint(server, level)
    assert peak_memory_mb(server.pid) - peak < broken.growth_mb
    site.bystander.check()
    check_calm(server)


MALFORMED = {
    "a field longer than its frame": [header(10, wire.DATA) + header(99, 3) + bytes(5)],
    "a field with no NUL": [header(7, wire.DATA) + header(1, 3) + b"xx"],
    "half of a field's header": [header(2, wire.DONE) + b"xx"],
    "an unknown type": [frame(250)],
    "one byte over the cap": [header(MIB - 4, wire.DATA)],
    "a frame of 4 GiB": [header(2**32 - 1, wire.DATA), *[bytes(MIB)] * 4096],
    "half of a frame": [frame(wire.STARTED, pid=2)[:-3], HANG_UP],
    "a hang-up": [HANG_UP],
    "an error of no known kind": [frame(wire.ERROR, kind=-1)],
    "a long error that is not text": [frame(wire.ERROR, kind=0, message=b"\xff\x1b\n" * 100_000)],
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_answer_to_any_request_is_an_error(broken, name):
    guest = broken.answer(saying(*MALFORMED[name]))
    requests = [send(broken.envd, *request) for request in REQUESTS.values()]
    assert all(complaint(request) for request in requests)
    assert len(guest.asked) == len(REQUESTS)
    for tool, arguments in TOOLS.items():
        result = broken.agent.call(tool, **arguments)
        assert not result["success"] or result["warning"]
    assert kept(broken.agent).keys() == {"/stored"}


def test_whatever_kind_of_error_a_guest_claims_its_client_gets_an_answer(broken):
    guest = broken.answer(None)
    for kind in range(16):
        guest.answer = saying(frame(wire.ERROR, kind=kind, message=b"so it says"))
        assert complaint(send(broken.envd, *REQUESTS["download"]))
        assert not broken.agent.call("sandbox_read_file", path="f")["success"]
        assert broken.api.get(f"/v1/sandboxes/{broken.id}/ports").status not in {200, 401, 500}


def test_frames_that_are_well_formed_and_make_no_sense_are_survived(broken):
    """Each answer has the right types of frame, with some fields missing and others absurd."""
    chance = random.Random(1)
    numbers = [-(2**63), -2, -1, 0, 1, 3, 0o40755, 0o100644, 0o120777, 2**31, 2**63 - 1]
    texts = [
        b"",
        b"/",
        b"/a",
        b"/a/b",
        b"/../a",
        b"a=b",
        b"a:\xff",
        b"/\xff",
        b"a\0b",
        b"/" + LONG * 2,
    ]
    textual = ["program", "arg", "env", "tag", "path", "target", "metadata", "owner", "group"]
    textual += ["name", "bytes"]
    types = {
        wire.START: [wire.STARTED, wire.DATA, wire.EXITED],
        wire.ATTACH: [wire.STARTED, wire.DATA, wire.EXITED],
        wire.LIST: [wire.COMMAND],
        wire.READ: [wire.CONTENT, wire.DATA],
        wire.WATCH: [wire.STARTED, wire.EVENT],
        wire.WATCHER_POLL: [wire.EVENT],
        wire.DIAL: [wire.STARTED],
        wire.CHANGES: [wire.SCOPE, wire.FOUND, wire.FOUND],
        wire.READ_MANY: [wire.CONTENT, wire.DATA, wire.CONTENT_END] * 2,
        wire.RESOLVE: [wire.FOUND],
    }

    def nonsense(request):
        for kind in types.get(request, [wire.ENTRY]):
            names = [name for name in wire.TAGS if chance.random() < 0.9]
            yield frame(
                kind, **{n: chance.choice(texts if n in textual else numbers) for n in names}
            )
        yield from (frame(wire.DONE), HANG_UP)

    guest = broken.answer(nonsense)
    for _ in range(30):
        for request in REQUESTS.values():
            with send(broken.envd, *request) as connection:
                connection.recv(1)
        for tool, arguments in TOOLS.items():
            broken.agent.call(tool, **arguments)
    assert set(guest.asked) >= types.keys()
    assert all(path.startswith("/") and "/../" not in path for path in kept(broken.agent))


def test_a_silent_guest_is_given_up_on_at_the_clients_timeout(broken):
    broken.answer(saying())
    hurried = broken.envd.with_headers({"Connect-Timeout-Ms": "200"})
    requests = [send(hurried, *request) for request in REQUESTS.values() if "." in request[1]]
    assert all("in time" in complaint(request) for request in requests)


BEHAVIOURS = {
    "silent": saying(),
    "stuck in a frame": saying(header(MIB - 5, wire.DATA), bytes(MIB // 2)),
    "endless": endlessly(1),
}


@pytest.mark.concurrent
@pytest.mark.parametrize("name", BEHAVIOURS)
def test_requests_that_are_never_answered_end_when_their_clients_leave(broken, name):
    level = idle_footprint(broken.server)
    guest = broken.answer(BEHAVIOURS[name])
    with ExitStack() as clients:
        for request in REQUESTS.values():
            clients.enter_context(send(broken.envd, *request))
        wait_for(lambda: len(guest.asked) == len(REQUESTS), "the guest to be asked")
        broken.bystander.check()
    wait_for_footprint(broken.server, level)


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_call_that_is_answered_endlessly_ends_when_its_client_leaves(broken, tool):
    level = idle_footprint(broken.server)
    guest = broken.answer(endlessly(1))
    with send_tool_call(broken.agent, tool):
        wait_for(lambda: guest.asked, "the guest to be asked")
        broken.bystander.check()
    wait_for_footprint(broken.server, level)


@pytest.mark.concurrent
@pytest.mark.parametrize("name", BEHAVIOURS)
def test_a_kill_ends_requests_that_are_never_answered(broken, name):
    guest = broken.answer(BEHAVIOURS[name])
    with ExitStack() as clients:
        waiting = [clients.enter_context(send(broken.envd, *r)) for r in REQUESTS.values()]
        waiting.append(clients.enter_context(send_tool_call(broken.agent, "artifact_list")))
        wait_for(lambda: len(guest.asked) == len(waiting), "the guest to be asked")
        broken.api.delete(f"/sandboxes/{broken.id}").expect(204)
        for client in waiting:
            with suppress(ConnectionError):
                client.recv(1)
        wait_for(lambda: not guest.open, "the gateway to hang up on the guest")
    assert broken.agent.sh("cat stored") == "stored"
    broken.agent.ok("sandbox_kill")


def test_endless_listings_are_cut_off(broken):
    broken.answer(endlessly(3000))
    for name in ("commands", "listing", "events"):
        assert "larger than 32 MiB" in complaint(send(broken.envd, *REQUESTS[name]))


def test_endless_streams_pass_through_in_flat_memory(broken):
    broken.answer(endlessly(MIB - 100))
    before = peak_memory_mb(broken.server.pid)
    for name in ("start", "watch", "download", "port"):
        with send(broken.envd, *REQUESTS[name]) as client, read_response(client) as reply:
            assert all(len(reply.read(MIB)) == MIB for _ in range(64))
    assert peak_memory_mb(broken.server.pid) - before < 48


def test_an_endless_list_of_changes_is_cut_off_and_deletes_no_artifact(broken):
    def changes(request):
        yield frame(wire.SCOPE, name=b"")
        for number in itertools.count():
            yield frame(wire.FOUND, name=b"/%d" % number + (b"/" + LONG[:250]) * 15)

    broken.answer(changes)
    broken.growth_mb += 256  # What a tenant's syncs may hold.
    assert "too many files" in broken.agent.call("artifact_list")["warning"]
    assert kept(broken.agent).keys() == {"/stored"}


@pytest.mark.parametrize("size", [10, 2**62])
def test_an_artifact_that_is_longer_than_was_said_or_allowed_is_not_stored(broken, size):
    found = {"name": b"/endless", "mode": 0o100644}
    data = frame(wire.DATA, bytes=bytes(MIB // 2))

    def answer(request):
        if request == wire.CHANGES:
            return [frame(wire.FOUND, **found, size=10), frame(wire.DONE)]
        return itertools.chain([frame(wire.CONTENT, **found, size=size)], itertools.repeat(data))

    broken.answer(answer)
    assert broken.agent.call("artifact_list")["warning"]
    assert kept(broken.agent).keys() == {"/stored"}


def test_metrics_pauses_forks_and_restarts_ask_nothing_of_a_guest(own):
    bystander, (sandbox_id, envd) = Bystander(own.api), create(own.api)
    output(envd, "echo kept > note")
    with standing_in(own, sandbox_id, saying()) as guest:
        for end in (own.stop, own.kill):
            with send(envd, *REQUESTS["start"]):
                wait_for(lambda: guest.open, "the guest to be asked")
                end()
            own.start()
            bystander.check()
        assert own.api.get(f"/sandboxes/{sandbox_id}/metrics").expect(200)
        assert output(fork(own.api, sandbox_id)[0][1], "cat note") == "kept"
        pause(own.api, sandbox_id)
        resume(own.api, sandbox_id)
        pause(own.api, sandbox_id, "filesystem")
        assert guest.asked == [wire.START] * 2
    resume(own.api, sandbox_id)
    assert output(envd, "cat note") == "kept"
