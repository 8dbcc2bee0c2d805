"""`hutch mcp`, line by line."""

import json
import os
import signal
import threading
import uuid

import pytest
from mcp_calls import Agent, tool_result
from mcp_messages import (
    LEGACY,
    MODERN,
    Lingerer,
    initialize,
    modern,
    notification,
    request,
    run,
    tool_call,
    with_meta,
)
from raw import encode
from volume_fixtures import as_owner
from waiting import wait_for

pytest_plugins = ["cli_fixtures", "volume_fixtures"]

MIB = 1 << 20


class Relay:
    def __init__(self, hutch, *words, **options):
        self.hutch = hutch
        self.process = hutch.start("mcp", *words, **options)

    def send(self, *messages):
        for message in messages:
            self.process.stdin.write(message if isinstance(message, bytes) else encode(message))
            self.process.stdin.write(b"\n")
        self.process.stdin.flush()

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, message):
        self.send(message)
        answer = self.receive()
        assert answer["id"] == message["id"]
        return answer

    def call(self, tool, **arguments):
        return tool_result(self.ask(tool_call("call", tool, **arguments))["result"])

    def sh(self, code):
        result = self.call("sandbox_run", code=code)
        assert result["success"], result
        return result["output"].strip()

    def finish(self, status=0):
        """Ends the input, and returns the messages that were still to come."""
        self.process.stdin.close()
        self.process.stdin = None
        rest = [json.loads(line) for line in self.process.stdout]
        self.hutch.finish(self.process, status)
        return rest


@pytest.fixture
def tenant_cli(hutch, server, api):
    hutch.env |= {"HUTCH_URL": server.url, "HUTCH_API_KEY": api.headers["X-API-Key"]}
    return hutch


@pytest.fixture
def relay(tenant_cli):
    return Relay(tenant_cli)


@pytest.fixture
def lingerer(api):
    return Lingerer(Agent(api))


def test_each_era_gets_its_headers(hutch, stand_in):
    stand_in.reply = (200, {"jsonrpc": "2.0", "id": 0, "result": {"protocolVersion": LEGACY[1]}})
    relay = Relay(hutch, env=stand_in.env)
    for message in initialize(), run(0, "true"), modern(run(0, "true")):
        relay.ask(message)
    relay.ask(modern(tool_call(0, "é\r\nX-Extra: 1")))
    names = ("MCP-Protocol-Version", "Mcp-Method", "Mcp-Name")
    assert [[sent[name] for name in names] for sent in stand_in.requests] == [
        [None, None, None],
        [LEGACY[1], None, None],
        [MODERN, "tools/call", "sandbox_run"],
        [MODERN, "tools/call", "=?base64?w6kNClgtRXh0cmE6IDE=?="],
    ]


def test_the_options_choose_the_sandbox(tenant_cli, api):
    key = "a b&c=é"
    options = ["--key", key, "--template=base", "--net=none", "--create=explicit"]
    relay = Relay(tenant_cli, *options)
    assert not relay.call("sandbox_run", code="true")["success"]
    assert relay.call("sandbox_create")["success"]
    relay.sh("echo mine >note")
    assert Agent(api, {"key": key, "create": "never"}).sh("cat note") == "mine"
    assert Agent(api).sandbox() is None
    (box,) = api.get("/v2/sandboxes").expect(200)
    assert api.get(f"/sandboxes/{box['sandboxID']}").expect(200)["allowInternetAccess"] is False


def test_the_profile_is_passed_on_and_must_exist(tenant_cli, api):
    refusal = Relay(tenant_cli, "--profile", "absent").ask(run(1, "true"))["error"]["message"]
    assert all(word in refusal for word in ("absent", "native"))
    assert api.get("/v2/sandboxes").expect(200) == []
    assert Relay(tenant_cli, "--profile", "native").sh("echo made") == "made"


def test_an_idle_sandbox_is_kept_unless_it_is_not_persistent(hutch, make_server):
    server = make_server(mcp={"idle_s": 1})
    options = ["", "--persistent=true", "--persistent false", "--no-persistent"]
    relays = [
        Relay(hutch, f"--key={key}", *words.split(), env=server.env())
        for key, words in enumerate(options)
    ]
    for relay in relays:
        relay.sh("touch ~/mark")

    def states():
        return [box["state"] for box in server.api.get("/v2/sandboxes").expect(200)]

    wait_for(lambda: states() == ["paused"] * 2, "the sandboxes to be idle")
    assert [relay.sh("ls ~ | grep mark || true") for relay in relays] == ["mark", "mark", "", ""]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--create sometimes", "auto|explicit|never"),
        ("--persistent=tru", "true|false"),
        ("--persistent=true --no-persistent", "not both"),
        ("--mount /no/such/folder", "/no/such/folder"),
        ("--net a,,b", "--net takes"),
    ],
)
def test_a_bad_option_is_refused_at_the_start(hutch, stand_in, words, complaint):
    assert complaint in hutch.fails("mcp", *words.split(), env=stand_in.env)


@pytest.mark.concurrent
def test_a_quick_call_overtakes_a_slow_one_whose_progress_is_passed_on(relay, lingerer):
    relay.send(with_meta(run("slow", lingerer.code), {"progressToken": "p"}))
    assert relay.receive()["params"]["progressToken"] == "p"
    relay.send(run("quick", "echo quick"))
    while "id" not in (answer := relay.receive()):
        pass
    assert answer["id"] == "quick"
    lingerer.release()
    assert tool_result(relay.finish()[-1]["result"])["output"] == "released a\n"


@pytest.mark.concurrent
def test_more_calls_than_run_at_once_are_each_answered_once(relay):
    calls = [request(id, "tools/list") for id in range(200)]
    writer = threading.Thread(target=relay.send, args=calls)
    writer.start()
    assert sorted(relay.receive()["id"] for _ in calls) == list(range(200))
    writer.join()
    assert relay.finish() == []


@pytest.mark.concurrent
def test_a_cancelled_call_is_killed_and_never_answered(relay, api, lingerer):
    other = Lingerer(Agent(api), "b")
    relay.send(run(1, lingerer.code), run("1", other.code))
    lingerer.wait_until_running()
    other.wait_until_running()
    relay.send(notification("cancelled", requestId=1), notification("cancelled", requestId=9))
    lingerer.wait_until_killed()
    other.release()
    assert [(answer["id"], "result" in answer) for answer in relay.finish()] == [("1", True)]


def test_a_batch_is_answered_as_one_and_can_be_cancelled_by_its_session(relay, lingerer):
    relay.ask(initialize("2025-03-26"))
    relay.send([request(1, "ping"), notification("initialized"), request(2, "ping")])
    assert [answer["id"] for answer in relay.receive()] == [1, 2]
    relay.send([run(3, lingerer.code)])
    lingerer.wait_until_running()
    relay.send(notification("cancelled", requestId=3))
    lingerer.wait_until_killed()
    assert relay.finish() == []


def test_a_malformed_line_gets_an_error_and_the_next_works(relay):
    for line, code in [(b"{", -32700), (b'"\xff"', -32700), (b"7", -32600), (b"[]", -32600)]:
        relay.send(b"", b" \r", line)
        answer = relay.receive()
        assert (answer["id"], answer["error"]["code"]) == (None, code)
    assert "NUL" in relay.ask(run(1, "\0"))["error"]["message"]
    relay.send(notification("initialized"), encode(request(2, "ping")) + b"\r")
    assert relay.finish() == [{"jsonrpc": "2.0", "id": 2, "result": {}}]


def test_a_line_of_24_mib_works_and_a_longer_one_is_refused(relay):
    call = encode(tool_call(1, "sandbox_write_file", path="big", content="x" * 16 * MIB))
    relay.send(call.ljust(24 * MIB))
    assert tool_result(relay.receive()["result"])["success"]
    for size, id in (24 * MIB + 1, 1), (64 * MIB + 1, None):
        relay.send(call.ljust(size))
        answer = relay.receive()
        assert answer["id"] == id and "large" in answer["error"]["message"]
    assert relay.sh("stat -c %s big") == str(16 * MIB)


def test_a_refusal_carries_the_id_of_its_request(hutch, server):
    relay = Relay(hutch, env=server.env("e2b_00"))
    assert "key" in relay.ask(initialize())["error"]["message"]
    relay.send(notification("initialized"), [request(1, "ping"), notification("initialized")])
    assert [[answer["id"] for answer in batch] for batch in relay.finish()] == [[1]]


def test_a_reply_that_is_not_mcp_stays_off_the_output(hutch, stand_in):
    stand_in.earlier = [(502, b"<html>\n</html>"), (200, {"other": 1}), (202, b"")]
    relay = Relay(hutch, env=stand_in.env)
    for id, complaint in enumerate(["502", "not as hutch does", "dropped"]):
        assert complaint in relay.ask(request(id, "ping"))["error"]["message"]


@pytest.mark.parametrize("cleanly", [True, False])
def test_it_outlives_a_restart_on_another_port(hutch, own, cleanly):
    relay = Relay(hutch, "--state", own.state)
    lingerer = Lingerer(Agent(own.operator))
    relay.sh("echo kept >note")
    relay.send(run(1, lingerer.code))
    lingerer.wait_until_running()
    if cleanly:
        own.stop()
    else:
        own.kill(warden_too=False)
    answer = relay.receive()
    assert answer["id"] == 1 and answer["error"]["code"] == -32603
    assert "hutch serve" in relay.ask(run(2, "true"))["error"]["message"]
    own.listen = "127.0.0.1:0"
    own.start()
    assert relay.sh("cat note") == "kept"


def test_at_the_end_of_input_quick_calls_finish_and_long_ones_are_cancelled(relay, lingerer):
    relay.send(run(1, lingerer.code))
    lingerer.wait_until_running()
    relay.process.stdin.write(encode(run(2, "echo unterminated")))
    quick, slow = relay.finish()
    assert tool_result(quick["result"])["output"] == "unterminated\n"
    assert slow["id"] == 1 and "input has ended" in slow["error"]["message"]
    lingerer.wait_until_killed()


@pytest.mark.parametrize("ending", ["signal", "closed output"])
def test_its_calls_end_with_it(relay, lingerer, ending):
    relay.send(run(1, lingerer.code))
    lingerer.wait_until_running()
    if ending == "signal":
        relay.process.terminate()
    else:
        relay.process.stdout.close()
        relay.send(request(2, "ping"))
    assert relay.process.wait() == (-signal.SIGTERM if ending == "signal" else 141)
    lingerer.wait_until_killed()


@pytest.fixture
def in_folder(hutch, server, folder):
    """Starts relays as the operator, and kills their sandboxes afterwards."""
    relays = []

    def start(*words):
        relays.append(Relay(hutch, *words, cwd=folder, env=server.env(server.operator_key)))
        return relays[-1]

    yield start
    for relay in relays:
        relay.call("sandbox_kill")


def test_the_default_key_follows_the_folders_real_path(in_folder, folder):
    as_owner(folder, "mkdir a b:ro; ln -s a link")
    assert in_folder("--mount", "link").sh("touch /tmp/mark here; pwd") == "/work"
    assert os.listdir(folder / "a") == ["here"]
    assert in_folder("--mount", f"{folder}/b:ro/../a/").sh("ls /tmp/mark") == "/tmp/mark"
    assert in_folder("--mount", "b:ro/:/src").sh("ls /tmp/mark; touch other; pwd") == "/src"
    assert os.listdir(folder / "b:ro") == ["other"]


def test_a_key_is_not_reused_with_another_mount(in_folder, folder):
    as_owner(folder, "mkdir a b")
    key = uuid.uuid4().hex
    owner = in_folder("--key", key, "--mount", "a")
    owner.sh("touch /tmp/mark")
    for words in "--mount b", "--mount a:ro", "--mount a:/src", "--mount a --mount b:/b", "":
        result = in_folder("--key", key, *words.split()).call("sandbox_run", code="touch here")
        assert (result["code"], "another mount (at /work)" in result["error"]) == ("conflict", True)
    assert list(folder.glob("*/*")) == []
    assert in_folder("--key", key, "--create=never").sh("ls /tmp/mark") == "/tmp/mark"


def test_a_folder_can_be_read_only(in_folder, folder):
    relay = in_folder("--mount", ".:ro")
    assert not relay.call("sandbox_write_file", path="new", content="x")["success"]
    assert "Read-only" in relay.call("sandbox_run", code="touch new")["stderr"]
    assert os.listdir(folder) == []


def test_a_folder_is_neither_synced_nor_restored(in_folder, folder):
    key = uuid.uuid4().hex
    plain = in_folder("--key", key)
    plain.sh("echo stored >earlier")
    assert plain.call("sandbox_kill")["success"]

    relay = in_folder("--key", key, "--mount", ".:/workspace/data")
    relay.sh("echo 1 >ran")
    assert relay.call("sandbox_write_file", path="written", content="2")["success"]
    assert sorted(os.listdir(folder)) == ["ran", "written"]
    assert [each["path"] for each in relay.call("artifact_list")["artifacts"]] == ["/earlier"]
    assert relay.call("sandbox_kill")["success"]
    (folder / "ran").unlink()
    assert relay.sh("ls") == "written"


def test_an_ordinary_key_cannot_mount_a_folder(tenant_cli, api, folder):
    relay = Relay(tenant_cli, "--mount", folder)
    assert "operator" in relay.ask(run(1, "true"))["error"]["message"]
    assert api.get("/v2/sandboxes").expect(200) == []
