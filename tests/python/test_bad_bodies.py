"""Malformed JSON, Connect frames, multipart and gzip, each refused in its protocol's form."""

import gzip
import struct

import pytest
from helpers import (
    FILESYSTEM,
    MIB,
    MULTIPART,
    OCTET_STREAM,
    PROCESS,
    b64,
    multipart,
    output,
    refusal,
    rpc_refusal,
    start,
)
from raw import STREAM_HEADERS, Stream, frame
from waiting import wait_for

JSON = {"Content-Type": "application/json"}
TRUE = {"process": {"cmd": "true"}}

BAD_JSON = {
    "cut short": b'{"path": "/',
    "not an object": b"[1]",
    "null": b"null",
    "trailing text": b"{} {}",
    "not UTF-8": b'{"path": "\xff"}',
    "half a surrogate pair": rb'{"path": "\ud800"}',
    "a NUL": rb'{"path": "/tmp\u0000/x", "templateID": "base\u0000"}',
    "a huge number": b'{"timeout": 1e999, "depth": 1e999}',
    "nested 65 deep": b'{"a":' * 65 + b"1" + b"}" * 65,
    "nested without end": b"[" * 500_000,
}


def stream_error(envd, path, body, headers=None):
    response = envd.open("POST", path, body=body, headers=STREAM_HEADERS | (headers or {}))
    return Stream(response).finish()


@pytest.mark.parametrize("body", BAD_JSON.values(), ids=BAD_JSON)
def test_bad_json_is_refused_on_every_front(victim, body):
    refusal(victim.api.post("/v2/sandboxes", body=body, headers=JSON), 400)
    reply = victim.envd.post(FILESYSTEM + "ListDir", body=body, headers=JSON)
    assert rpc_refusal(reply) == "invalid_argument"
    assert stream_error(victim.envd, FILESYSTEM + "WatchDir", frame(body)) == "invalid_argument"


def test_json_may_be_nested_64_deep_and_brackets_in_text_do_not_count(victim):
    body = b'{"a":' * 64 + b'"\\"' + b"[" * 100 + b'"' + b"}" * 64
    victim.envd.post(FILESYSTEM + "Stat", body=body, headers=JSON).expect(200)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        (FILESYSTEM + "Stat", {"path": 7}),
        (FILESYSTEM + "Stat", {"path": "x" * 300}),
        (FILESYSTEM + "Stat", {"path": "x/" * 400_000}),
        (FILESYSTEM + "ListDir", {"depth": -1}),
        (FILESYSTEM + "Move", {"source": "/etc/hosts"}),
        (FILESYSTEM + "CreateWatcher", {"recursive": "yes"}),
        (PROCESS + "SendSignal", {"signal": 9}),
        (PROCESS + "SendSignal", {"process": {"pid": -1}, "signal": 9}),
        (PROCESS + "SendSignal", {"process": {"pid": 5}}),
        (PROCESS + "SendSignal", {"process": {"pid": 5}, "signal": 65}),
        (PROCESS + "SendSignal", {"process": {"pid": 5}, "signal": "SIGNAL_SIGWHAT"}),
        (PROCESS + "SendInput", {"process": {"pid": 5}, "input": {"stdin": "not base64!"}}),
        (PROCESS + "Update", {"process": {"pid": 5}, "pty": {"size": {"cols": 70000}}}),
    ],
    ids=lambda value: str(value).rpartition("/")[2][-30:],
)
def test_a_bad_field_is_an_invalid_argument(victim, path, message):
    assert rpc_refusal(victim.envd.post(path, message)) == "invalid_argument"


BAD_STARTS = {
    "no frame": b"",
    "half a header": b"\0\0\0",
    "a frame cut short": frame(TRUE)[:-3],
    "no framing": b'{"process": {"cmd": "true"}}',
    "a compressed frame": frame(gzip.compress(b"{}"), flags=1),
    "no process": frame({}),
    "no program": frame({"process": {"args": ["x"]}}),
    "arguments that are not text": frame({"process": {"cmd": "true", "args": [1]}}),
    "arguments that are not a list": frame({"process": {"cmd": "true", "args": "x"}}),
    "a bad variable name": frame({"process": {"cmd": "true", "envs": {"A=B": "c"}}}),
    "a negative terminal size": frame(TRUE | {"pty": {"size": {"cols": -1}}}),
}


@pytest.mark.parametrize("body", BAD_STARTS.values(), ids=BAD_STARTS)
def test_a_bad_start_is_refused_in_the_last_frame(victim, body):
    assert stream_error(victim.envd, PROCESS + "Start", body) == "invalid_argument"


@pytest.mark.parametrize("method", ["Start", "StreamInput"])
def test_a_frame_that_claims_four_gibibytes_is_refused(victim, method):
    body = struct.pack(">BI", 0, 2**32 - 1)
    assert stream_error(victim.envd, PROCESS + method, body) == "invalid_argument"


def test_oversized_unary_requests_are_refused(victim):
    stat = victim.envd.post(FILESYSTEM + "Stat", {"path": "x" * MIB})
    send = victim.envd.post(PROCESS + "SendInput", {"input": {"stdin": "A" * 16 * MIB}})
    for reply, limit in ((stat, "1 MiB"), (send, "16 MiB")):
        assert reply.expect(413)["code"] == "invalid_argument"
        assert limit in reply.json()["message"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Connect-Timeout-Ms": "soon"},
        {"Connect-Timeout-Ms": "9" * 30},
        {"Authorization": "Basic !"},
    ],
    ids=str,
)
def test_a_bad_header_on_a_stream_is_refused(victim, headers):
    code = stream_error(victim.envd, PROCESS + "Start", frame(TRUE), headers)
    assert code in ("invalid_argument", "unauthenticated")


def test_streamed_input_must_begin_with_a_start_and_stay_well_formed(victim):
    pid, cat = start(victim.envd, "head -c 2")
    begin = frame({"start": {"process": {"pid": pid}}})
    data = frame({"data": {"input": {"stdin": b64(b"x")}}})
    for body in (data, begin + frame(b"{"), begin + data[:-1]):
        assert stream_error(victim.envd, PROCESS + "StreamInput", body) == "invalid_argument"
    victim.envd.post(PROCESS + "CloseStdin", {"process": {"pid": pid}}).expect(200)
    assert [list(message["event"]) for message in cat] == [["end"]]
    cat.close()


def test_binary_protobuf_and_an_unknown_method_are_refused(victim):
    binary = {"Content-Type": "application/proto"}
    reply = victim.envd.post(FILESYSTEM + "Stat", body=b"\n\x01/", headers=binary)
    assert rpc_refusal(reply) == "invalid_argument"
    assert "application/json" in reply.json()["message"]
    assert victim.envd.post(PROCESS + "Teleport", {}).status in (404, 501)


@pytest.mark.parametrize("path", ["/init", "/upgrade", "/freeze"])
def test_e2bs_internal_routes_are_not_found(victim, path):
    refusal(victim.envd.post(path, {}), 404)


PART = multipart(("file", "/work/bad", b"text"))
ZIPPED = gzip.compress(b"text" * 1000)
GZIP = OCTET_STREAM | {"Content-Encoding": "gzip"}
BAD_UPLOADS = {
    "no boundary named": ("", {"Content-Type": "multipart/form-data"}, PART),
    "a long boundary": ("", {"Content-Type": MULTIPART["Content-Type"] + "x" * 9000}, PART),
    "no boundary in the body": ("", MULTIPART, b"text"),
    "a part cut short": ("", MULTIPART, PART[:-16]),
    "a part's head without end": ("", MULTIPART, b"--boundary\r\n" + b"x" * 2 * MIB),
    "an unclosed filename": ("", MULTIPART, PART.replace(b'bad"', b"bad")),
    "a NUL in a filename": ("", MULTIPART, PART.replace(b"bad", b"bad\0x")),
    "a part with no path": ("", MULTIPART, multipart(("file", None, b"text"))),
    "a stream with no path": ("", OCTET_STREAM, b"text"),
    "a NUL in the path": ("/work/bad%00x", OCTET_STREAM, b"text"),
    "not gzip": ("/work/bad", GZIP, b"text"),
    "gzip cut short": ("/work/bad", GZIP, ZIPPED[:-4]),
    "gzip with a wrong checksum": ("/work/bad", GZIP, ZIPPED[:-8] + bytes(4) + ZIPPED[-4:]),
}


@pytest.mark.parametrize(("path", "headers", "body"), BAD_UPLOADS.values(), ids=BAD_UPLOADS)
def test_a_bad_upload_is_refused_and_leaves_no_file(victim, path, headers, body):
    output(victim.envd, "rm -f /work/*")
    target = f"/files?path={path}" if path else "/files"
    refusal(victim.envd.post(target, body=body, headers=headers), 400)
    wait_for(lambda: output(victim.envd, "ls /work") == "", "the half-written file to go")


def test_a_path_repeated_in_one_upload_is_refused(victim):
    body = multipart(("file", "twice", b"1"), ("file", "twice", b"2"))
    assert "twice" in refusal(victim.envd.post("/files", body=body, headers=MULTIPART), 400)


@pytest.mark.parametrize(
    "headers", [{"Content-Type": "text/csv"}, {"Content-Encoding": "br"}], ids=str
)
def test_an_upload_in_an_unknown_form_is_refused_by_name(victim, headers):
    reply = victim.envd.post("/files?path=a", body=b"text", headers=OCTET_STREAM | headers)
    assert reply.status in (400, 415)
    assert next(iter(headers)) in refusal(reply, reply.status)
