"""Calls to an upstream server, in both eras and on every transport."""

import errno
import json
import os
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from helpers import create, idle_footprint, snapshot, tenant, wait_for_footprint
from mcp_calls import HEADERS
from stand_in_servers import Listener
from upstream_fixtures import STAND_IN, Caller, Hub
from upstream_stand_in import Site
from waiting import wait_for

pytest_plugins = ["upstream_fixtures"]

TRANSPORTS = ["http", "sandbox", "host"]
each_transport = pytest.mark.parametrize("transport", TRANSPORTS)
each_era = pytest.mark.parametrize("era", ["legacy", "modern"])
on_stdio = pytest.mark.parametrize("transport", ["sandbox", "host"])


@pytest.fixture
def entry_for(hub):
    with ExitStack() as sites:

        def make(transport, *options):
            if transport == "http":
                return {"url": sites.enter_context(Site(*options)).url}
            # The last word makes it a changed entry, and so a fresh process.
            return hub.stand_in(*options, uuid.uuid4().hex, sandbox=transport == "sandbox")

        yield make


@pytest.fixture
def connect(hub, entry_for):
    def make(transport, *options, **more):
        entry = entry_for(transport, *options) | more
        if transport == "host":
            hub.use(up=entry)
        else:
            hub.put(up=entry).expect(200)
        return Caller(hub.api)

    yield make
    hub.put().expect(200)
    if hub.servers():
        hub.use()


def begin_hanging(hub):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    body = json.dumps(message | {"params": {"name": "mcp__up__hang"}}).encode()
    connection = hub.api.socket()
    connection.sendall(hub.api.head("POST", "/mcp", HEADERS | {"Content-Length": len(body)}) + body)
    return connection


@pytest.mark.concurrent
@each_transport
@each_era
def test_calls_overlap_and_are_cancelled_when_their_caller_leaves(connect, hub, transport, era):
    up = connect(transport, era)
    # None of these returns until all have arrived.
    with ThreadPoolExecutor(8) as pool:
        met = list(pool.map(lambda who: up.ok("meet", who=who), range(8)))
    assert met == [{"who": who} for who in range(8)]

    before = up.ok("facts")["identity"]
    with begin_hanging(hub):
        wait_for(lambda: up.ok("facts")["hanging"], "the call to arrive")
        assert up.ok("facts")["cancelled"] == 0
    wait_for(lambda: up.ok("facts")["cancelled"] == 1, "the call to be cancelled")
    assert up.ok("facts")["identity"] == before
    assert hub.servers()["up"]["lastError"] is None


@pytest.mark.concurrent
@each_transport
def test_large_messages_do_not_mix(connect, transport):
    up = connect(transport)
    texts = [letter * 1_500_000 for letter in "abcdef"]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda text: up.ok("echo", text=text)["text"], texts)) == texts


@each_transport
def test_a_call_that_times_out_is_cancelled_and_its_outcome_unknown(connect, transport):
    up = connect(transport, timeoutMs=1500)
    failure = up.failure("hang")
    assert (failure["code"], failure["outcome"]) == ("timeout", "unknown")
    wait_for(lambda: up.ok("facts")["cancelled"] == 1, "the call to be cancelled")


def test_a_process_that_has_seized_up_is_replaced(connect):
    up = connect("sandbox", timeoutMs=1500)
    first = up.ok("facts")["identity"]
    up.ok("learn", tools=[{"name": "seize_up"}])
    wait_for(lambda: "seize_up" in up.tools(), "the new tool")
    assert up.failure("seize_up")["code"] == "timeout"
    wait_for(lambda: not up.result("facts").get("isError"), "a call to work")
    assert up.ok("facts")["identity"] != first


@on_stdio
def test_a_process_that_dies_says_why_and_is_started_again(connect, hub, transport):
    up = connect(transport, env={"API_TOKEN": "hunter2-hunter2"})
    first = up.ok("facts")["identity"]
    failure = up.failure("die")
    assert (failure["code"], failure["outcome"]) == ("transport_error", "unknown")
    assert "exit status 7" in failure["error"]
    assert "no luck with [secret]" in hub.servers()["up"]["lastError"]
    assert up.ok("facts")["identity"] != first


@pytest.mark.parametrize("flaw", ["deaf", "fragile"])
def test_an_old_server_that_cannot_take_the_probe_still_connects(connect, flaw):
    assert connect("sandbox", flaw).ok("echo", a=1) == {"a": 1}


@pytest.mark.parametrize("transport", ["http", "sandbox"])
def test_its_pings_are_answered_and_its_other_requests_refused(connect, transport):
    up = connect(transport)
    assert up.ok("ask", method="ping")["result"] == {}
    assert up.ok("ask", method="sampling/createMessage")["error"]["code"] == -32601


@pytest.mark.parametrize("transport", ["http", "sandbox"])
def test_a_bad_answer_fails_only_its_own_call(connect, transport):
    up = connect(transport)
    for rest, code, words in [
        ('"error": {"code": -32000, "message": "no"}}', "server_error", "no (error -32000)"),
        ('"result": 5}', "server_error", "neither a result nor an error"),
        ('"result": {"content": 5}}', "server_error", "no content"),
        ('"result": {"resultType": "input_required"}}', "server_error", "input_required"),
        ('"result": {"content": [', "server_error", "other than a JSON object"),
        (f'"result": {"[" * 100}{"]" * 100}}}', "server_error", "nested up to 64"),
        ('"result": {"content": [], "x": "PADDING"}}', "transport_error", "larger than"),
    ]:
        text = '{"jsonrpc": "2.0", "id": ID, ' + rest
        failure = up.failure("raw", text=text, padding=17 << 20)
        assert failure["code"] == code, rest
        assert words in failure["error"]
        assert ("outcome" in failure) != rest.startswith('"error"')
        assert up.ok("echo", a=1) == {"a": 1}


def test_tools_whose_names_collide_all_stay_reachable(connect, hub):
    up = connect("http")
    before = up.tools()
    names = ["a.b", "a b", "a_b", "é", "x" * 200, "x" * 201, "list_prompts"]
    up.ok("learn", tools=[{"name": name} for name in names])
    offered = wait_for(lambda: [n for n in up.tools() if n not in before], "the new tools")
    assert len(set(offered)) == len(names)
    assert all(
        len(up.prefix + name) <= 128 and name.replace("_", "a").isalnum() for name in offered
    )
    assert up.ok("a_b") == {"name": "a_b"}
    assert up.ok("list_prompts") == {"name": "list_prompts"}
    assert up.ok("list_prompts_") == {"prompts": [{"name": "greeting"}]}
    reached = {up.ok(name).get("name", "list_prompts") for name in offered}
    assert reached == set(names)


def test_a_faulty_tool_is_left_out_and_reported(connect, hub):
    up = connect("http", "modern")
    before = up.tools()
    header = {"type": "string", "x-mcp-header": "A\r\nB"}
    tools = [
        {"name": "echo"},
        {"name": "listy", "inputSchema": {"type": "array"}},
        {"name": "splitter", "inputSchema": {"properties": {"a": header}}},
        {"name": 5},
        None,
        {"name": "sloppy", "inputSchema": {"required": None}, "annotations": {"title": 1}},
    ]
    up.ok("learn", tools=tools)
    assert wait_for(lambda: set(up.tools()) - set(before), "the new list") == {"sloppy"}
    for name in "echo", "listy", "splitter":
        assert f'the tool "{name}" of the MCP server "up" is left out' in hub.log()


def test_a_list_that_is_too_long_leaves_the_last_one(connect, hub):
    up = connect("http")
    before = up.tools()
    up.ok("learn", tools=[{"name": f"tool{i}"} for i in range(1001)])
    assert "1000 tools" in wait_for(lambda: hub.servers()["up"]["lastError"], "the refusal")
    assert up.tools() == before


def test_tenants_share_no_process_and_see_only_what_is_theirs(hub, entry_for):
    ann, bob = tenant(hub, "ann"), tenant(hub, "bob")
    with Site() as site:
        hub.put(
            all=entry_for("sandbox") | {"tenants": "*"},
            anns={"url": site.url, "tenants": ["ann", "default"]},
            usual={"url": site.url},
        ).expect(200)
        assert list(hub.servers(hub.api)) == ["all", "anns", "usual"]
        assert list(hub.servers(ann)) == ["all", "anns"]
        assert list(hub.servers(bob)) == ["all"]
        assert hub.servers(hub.operator)["anns"]["tenants"] == ["ann", "default"]
        assert "tenants" not in hub.servers(ann)["anns"]

        assert len({Caller(api, "all").ok("facts")["identity"] for api in (ann, bob, ann)}) == 2
        facts = [Caller(api, "anns").ok("facts") for api in (ann, hub.api, ann)]
        assert len({fact["headers"]["Mcp-Session-Id"] for fact in facts}) == 2
        assert Caller(bob, "anns").tools() == []
        assert "no tool" in Caller(bob, "anns").rpc("facts")["error"]["message"]

    hub.operator.delete("/v1/tenants/bob").expect(204)
    hub.put().expect(200)
    wait_for(lambda: not hub.records(), "the sandboxes to go")


def test_a_sandboxed_server_has_only_its_mounts(connect, hub):
    up = connect("sandbox")
    assert up.ok("facts")["cwd"] == "/opt/server"
    assert up.ok("python", code=f"os.path.exists('{hub.state}')") == {"value": False}
    assert up.ok("python", code="open('new', 'w')") == {"errno": errno.EROFS}


def test_a_sandboxed_server_has_only_its_network(loopback_only):
    address = "10.9.9.9"
    subprocess.run(["ip", "address", "add", address, "dev", "lo"], check=True)
    with (
        Hub(network={"allow_private": [address]}) as hub,
        closing(Listener(lambda client: client.sendall(b"hello"), address, 0)) as listener,
    ):
        code = f"socket.create_connection(('{address}', {listener.port})).recv(5).decode()"
        for net, is_open in [("all", 1), ("none", 0), ([address], 1), ("10.9.9.8,10.9.9.7", 0)]:
            hub.put(up=hub.stand_in(net=net)).expect(200)
            assert (Caller(hub.api).ok("python", code=code) == {"value": "hello"}) == is_open
        assert listener.accepted == 2


def test_a_server_can_come_from_a_template(connect, hub):
    sandbox_id, envd = create(hub.api)
    envd.post(
        "/files",
        query={"path": "server.py"},
        headers={"Content-Type": "application/octet-stream"},
        body=STAND_IN.read_bytes(),
    ).expect(200)
    snapshot(hub.api, sandbox_id, name="with-server")
    pinned = snapshot(hub.api, sandbox_id)
    hub.api.delete(f"/sandboxes/{sandbox_id}").expect(204)
    connect("sandbox", template="with-server", args=["server.py"], mounts=[]).tools()
    assert "could move" in hub.servers()["up"]["lastError"]
    up = connect("sandbox", template=pinned, args=["server.py"], mounts=[])
    assert up.ok("facts")["cwd"] == "/home/user"


@pytest.mark.concurrent
def test_replacing_servers_under_load_leaves_nothing_behind(loopback_only):
    with Hub() as hub, Site() as site:
        level = idle_footprint(hub)

        def replace(turn):
            changed = {"timeoutMs": 60000 + turn}
            hub.put(up=hub.stand_in() | changed, web={"url": site.url} | changed).expect(200)

        def call(name, turn):
            response = Caller(hub.api, name).rpc("echo", turn=turn)
            return response.get("result", {}).get("content", [{}])[0].get("text")

        with ThreadPoolExecutor(8) as pool:
            for turn in range(6):
                replace(turn)
                calls = [pool.submit(call, name, turn) for name in ["up", "web"] * 8]
                assert calls[0].result() == json.dumps({"turn": turn})
        hub.put().expect(200)
        wait_for(lambda: not hub.records() and not site.sessions, "all to be closed")
        wait_for_footprint(hub, level)


def test_a_server_on_the_host_inherits_nothing_but_the_path(connect, hub):
    up = connect("host", env={"COLOUR": "red"}, cwd=str(hub.programs))
    facts = up.ok("facts")
    assert (facts["uid"], facts["cwd"]) == (os.stat(hub.state / "data").st_uid, str(hub.programs))
    with open(f"/proc/{facts['pid']}/environ") as variables:
        assert variables.read() == f"PATH={os.environ['PATH']}\0COLOUR=red\0"
    assert sorted(os.listdir(f"/proc/{facts['pid']}/fd")) == ["0", "1", "2"]

    hub.use()
    wait_for(lambda: not os.path.exists(f"/proc/{facts['pid']}"), "the process to go")


@on_stdio
def test_a_command_that_is_missing_is_reported(connect, hub, transport):
    assert connect(transport, command="no-such-program").tools() == []
    status = hub.servers()["up"]
    assert status["state"] in ("error", "connecting")
    assert "no-such-program" in status["lastError"]


def test_lists_are_refreshed_and_idle_connections_closed(loopback_only):
    with Hub(upstream={"idle_s": 2, "refresh_s": 1}) as hub, Site() as site:
        hub.put(up=hub.stand_in(), web={"url": site.url}).expect(200)
        assert {server["state"] for server in hub.servers().values()} == {"idle"}
        assert (hub.records(), site.connections) == (set(), 0)

        up, web = Caller(hub.api), Caller(hub.api, "web")
        first = up.ok("facts")["identity"]
        web.ok("learn", tools=[{"name": "new"}], quietly=True)
        wait_for(lambda: "new" in web.tools(), "the list to be refreshed")
        wait_for(lambda: not hub.records() and not site.sessions, "both to be closed")
        assert hub.servers()["up"]["toolCount"] > 0
        assert up.ok("facts")["identity"] != first


def test_no_process_outlasts_a_stop_or_the_recovery_from_a_crash(loopback_only):
    with Hub() as hub:
        hub.put(up=hub.stand_in()).expect(200)
        for end in hub.stop, hub.kill:
            Caller(hub.api).ok("facts")
            assert hub.records()
            end()
            hub.start()
            wait_for(lambda: not hub.records(), "the sandbox to go")


@each_transport
def test_an_integer_beyond_64_bits_loses_no_reply_and_spoils_no_other(connect, transport):
    result = '{"content": [], "structuredContent": {"hash": 18446744073709551615, "page": 2}}'
    text = f'{{"jsonrpc": "2.0", "id": ID, "result": {result}}}'
    numbers = connect(transport).result("raw", text=text)["structuredContent"]
    assert (numbers, type(numbers["page"])) == ({"hash": 2.0**64, "page": 2}, int)


def test_a_server_whose_name_is_respelt_can_be_called(connect, hub, entry_for):
    hub.put(**{"Web Search": entry_for("http")}).expect(200)
    assert Caller(hub.api, "Web_Search").ok("echo", a=1) == {"a": 1}


def test_a_credential_is_masked_whatever_it_is_called(connect):
    env = {"GH_PAT": "ghp_" + "a1" * 18, "DSN": "host=db password=hunter22 ssl=on"}
    seen = connect("host", env=env).ok("python", code="dict(os.environ)")["value"]
    assert (seen["GH_PAT"], seen["DSN"]) == ("[secret]", "host=db password=[secret] ssl=on")


@each_transport
def test_replies_count_against_their_tenants_memory(connect, hub, transport):
    connect(transport)
    result = {"content": [], "unused": "PADDING"}
    text = f'{{"jsonrpc": "2.0", "id": ID, "result": {json.dumps(result)}}}'
    call = {"name": "mcp__up__raw", "arguments": {"text": text, "padding": 15 << 20}}
    batch = [{"jsonrpc": "2.0", "id": i, "method": "tools/call", "params": call} for i in range(6)]
    *_, last = hub.api.post("/mcp", batch).expect(200)
    assert json.loads(last["result"]["content"][0]["text"])["code"] == "limit"
