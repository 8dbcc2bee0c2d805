"""The process RPCs on the wire, for what the SDK does not send or does not show."""

import pytest
from helpers import PROCESS, b64, collect, output, rpc_refusal, start
from raw import STREAM_HEADERS, Stream, acting_as, frame, read_response


def send(envd, selector, **data):
    encoded = {kind: b64(value) for kind, value in data.items()}
    return envd.post(PROCESS + "SendInput", {"process": selector, "input": encoded})


def chunk(message):
    return b"%x\r\n%s\r\n" % (len(frame(message)), frame(message))


def open_input(envd, pid, headers=None):
    """A connection on which a StreamInput has begun."""
    headers = STREAM_HEADERS | {"Transfer-Encoding": "chunked"} | (headers or {})
    connection = envd.socket()
    connection.sendall(envd.head("POST", PROCESS + "StreamInput", headers))
    connection.sendall(chunk({"start": {"process": {"pid": pid}}}))
    return connection


def test_a_stream_is_start_data_end_and_a_clean_last_frame(envd):
    request = {"process": {"cmd": "echo", "args": ["$HOME", "a  b"]}, "unknownField": 1}
    with envd.stream(PROCESS + "Start", request) as stream:
        assert stream.response.headers["Content-Type"] == "application/connect+json"
        started, data, ended = (message["event"] for message in stream)
    assert started["start"]["pid"] > 1
    assert data == {"data": {"stdout": b64(b"$HOME a  b\n")}}
    assert {"exitCode": 0} | ended["end"] == {
        "exitCode": 0,
        "exited": True,
        "status": "exit status 0",
    }
    assert stream.last == {}


def test_output_is_raw_bytes(envd):
    script = "python3 -c 'import os; os.write(1, bytes(range(256)))'"
    assert collect(start(envd, script)[1])["stdout"] == bytes(range(256))


@pytest.mark.parametrize(("program", "code"), [("no-such-program", 127), ("/etc/hosts", 126)])
def test_a_program_that_cannot_run_starts_and_then_exits_as_in_a_shell(envd, program, code):
    found = collect(envd.stream(PROCESS + "Start", {"process": {"cmd": program}}))
    assert found["end"]["exitCode"] == code
    assert program.encode() in found["stderr"]


def test_stdin_is_open_unless_refused_and_a_tag_selects(envd):
    pid, stream = start(envd, "cat", tag="reader")
    (listed,) = envd.post(PROCESS + "List", {}).expect(200)["processes"]
    assert (listed["pid"], listed["tag"]) == (pid, "reader")

    tagged = {"tag": "reader"}
    listener = envd.stream(PROCESS + "Connect", {"process": tagged})
    assert next(listener) == {"event": {"start": {"pid": pid}}}
    assert send(envd, tagged, stdin=b"by tag").expect(200) == {}
    assert envd.post(PROCESS + "CloseStdin", {"process": tagged}).expect(200) == {}
    assert collect(stream)["stdout"] == collect(listener)["stdout"] == b"by tag"


def test_closing_stdin_is_repeatable_and_final(envd):
    pid, stream = start(envd, "sleep 600")
    with stream:
        for _ in range(2):
            envd.post(PROCESS + "CloseStdin", {"process": {"pid": pid}}).expect(200)
        assert rpc_refusal(send(envd, {"pid": pid}, stdin=b"late")) == "internal"


def test_a_terminal_and_a_pipe_each_refuse_what_is_meant_for_the_other(envd):
    size = {"size": {"cols": 80, "rows": 24}}
    piped, piped_stream = start(envd, "cat")
    terminal, terminal_stream = start(envd, "cat", pty=size)
    with piped_stream, terminal_stream:
        assert rpc_refusal(send(envd, {"pid": piped}, pty=b"x")) == "internal"
        assert rpc_refusal(send(envd, {"pid": terminal}, stdin=b"x")) == "internal"
        resize = envd.post(PROCESS + "Update", {"process": {"pid": piped}, "pty": size})
        close = envd.post(PROCESS + "CloseStdin", {"process": {"pid": terminal}})
        assert rpc_refusal(resize) == rpc_refusal(close) == "invalid_argument"


def test_stream_input_acts_on_each_frame_as_it_arrives(envd):
    pid, echo = start(envd, "cat")
    with echo, open_input(envd, pid) as connection:
        for word in (b"one", b"two"):
            connection.sendall(chunk({"keepalive": {}}))
            connection.sendall(chunk({"data": {"input": {"stdin": b64(word)}}}))
            assert next(echo) == {"event": {"data": {"stdout": b64(word)}}}
        connection.sendall(b"0\r\n\r\n")
        with Stream(read_response(connection)) as reply:
            assert (list(reply), reply.last) == ([{}], {})


def test_a_silent_stream_input_meets_its_deadline(envd):
    pid, echo = start(envd, "cat")
    with echo, open_input(envd, pid, {"Connect-Timeout-Ms": "300"}) as connection:
        assert Stream(read_response(connection)).finish() == "deadline_exceeded"


def test_a_silent_stream_input_ends_with_its_sandbox(sandbox, envd):
    pid, echo = start(envd, "cat")
    with echo, open_input(envd, pid) as connection:
        connection.sendall(chunk({"data": {"input": {"stdin": b64(b"begun")}}}))
        next(echo)
        sandbox.kill()
        assert connection.recv(12) in (b"", b"HTTP/1.1 502")


@pytest.mark.parametrize("selector", [{"pid": 99999}, {"tag": "nothing"}], ids=str)
def test_a_selector_that_matches_nothing_is_not_found_by_every_rpc(envd, selector):
    unary = {
        "SendInput": {"input": {"stdin": ""}},
        "SendSignal": {"signal": "SIGNAL_SIGTERM"},
        "CloseStdin": {},
        "Update": {"pty": {"size": {"cols": 1, "rows": 1}}},
    }
    for method, fields in unary.items():
        reply = envd.post(PROCESS + method, {"process": selector, **fields})
        assert rpc_refusal(reply) == "not_found", method
    assert envd.stream(PROCESS + "Connect", {"process": selector}).finish() == "not_found"
    feed = envd.stream(PROCESS + "StreamInput", {"start": {"process": selector}})
    assert feed.finish() == "not_found"


def test_sigterm_can_be_handled(envd):
    pid, stream = start(envd, "trap 'echo bye; exit 5' TERM; echo ready; read line")
    next(stream)
    envd.post(PROCESS + "SendSignal", {"process": {"pid": pid}, "signal": 15}).expect(200)
    found = collect(stream)
    assert (found["stdout"], found["end"]["exitCode"]) == (b"bye\n", 5)


def test_a_deadline_ends_the_stream_with_an_error_and_no_end_event(envd):
    _, stream = start(envd, "sleep 600", {"Connect-Timeout-Ms": "500"})
    assert "end" not in collect(stream)
    assert stream.last["error"]["code"] == "deadline_exceeded"


def test_a_silent_stream_gets_keepalives(envd):
    _, stream = start(envd, "sleep 600", {"Keepalive-Ping-Interval": "1"})
    with stream:
        assert next(stream) == {"event": {"keepalive": {}}}


def test_the_basic_header_names_the_user(envd):
    assert output(envd.with_headers(acting_as("root")), "whoami") == "root"
    stranger = envd.with_headers(acting_as("stranger"))
    assert stranger.stream(PROCESS + "Start", {"process": {"cmd": "id"}}).finish() == (
        "unauthenticated"
    )


def test_a_command_starts_with_no_signal_blocked_or_ignored(envd):
    request = {"process": {"cmd": "grep", "args": ["^Sig[BI]", "/proc/self/status"]}}
    masks = collect(envd.stream(PROCESS + "Start", request))["stdout"].split()[1::2]
    assert [int(mask, 16) for mask in masks] == [0, 0]
