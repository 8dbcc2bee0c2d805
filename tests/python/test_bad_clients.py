"""Clients that are slow, stop reading or vanish, and memory that stays flat meanwhile."""

import itertools
import select
import socket
import struct
import zlib

import pytest
from helpers import (
    FILESYSTEM,
    MIB,
    MULTIPART,
    OCTET_STREAM,
    PROCESS,
    b64,
    create,
    host_pids,
    idle_footprint,
    multipart,
    output,
    peak_memory_mb,
    refusal,
    start,
    wait_for_footprint,
)
from pressure import measured
from raw import STREAM_HEADERS, encode, frame, read_reply, read_response
from waiting import wait_for

LARGE_MB = 192
FLAT_MB = 48  # Far less than what passes through, and room enough for a sanitizer's own needs.


def count_running(envd, name):
    return int(output(envd, f"pgrep --count --exact {name} || true"))


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


each_departure = pytest.mark.parametrize(
    "leave", [socket.socket.close, reset], ids=["close", "reset"]
)


def test_a_dribbled_head_and_a_stalled_body_are_given_up_on(victim):
    """One test, so that the two waits overlap."""
    with victim.api.socket() as dribbler, victim.api.socket() as staller:
        upload = OCTET_STREAM | {"Content-Length": "100"}
        staller.sendall(victim.envd.head("POST", "/files?path=stalled", upload) + b"some")
        dribbler.sendall(b"GET /health HTTP/1.1\r\nName: ")
        for _ in range(40):
            if select.select([dribbler], [], [], 0.7)[0]:
                break
            dribbler.sendall(b"x")
        dribbler.settimeout(0.1)
        refusal(read_reply(read_response(dribbler)), 408)

        staller.settimeout(90)
        refusal(read_reply(read_response(staller)), 408)
    wait_for(lambda: "stalled" not in output(victim.envd, "ls"), "the half-written file to go")


@each_departure
def test_a_client_that_leaves_mid_upload_leaves_no_file(victim, leave):
    connection = victim.envd.socket()
    headers = OCTET_STREAM | {"Content-Length": str(2 * MIB)}
    connection.sendall(victim.envd.head("POST", "/files?path=/work/half", headers) + bytes(MIB))
    wait_for(lambda: output(victim.envd, "ls /work") == "half", "the upload to begin")
    leave(connection)
    wait_for(lambda: output(victim.envd, "ls /work") == "", "the half-written file to go")


def test_an_overwrite_that_breaks_off_keeps_the_old_contents(victim):
    output(victim.envd, "echo old > precious")
    headers = OCTET_STREAM | {"Content-Length": str(8 * MIB)}
    with victim.envd.socket() as connection:
        head = victim.envd.head("POST", "/files?path=precious", headers)
        connection.sendall(head + bytes(4 * MIB))
        wait_for(lambda: count_running(victim.envd, "hutch-files"), "the upload to begin")
    wait_for(lambda: not count_running(victim.envd, "hutch-files"), "the upload to end")
    assert output(victim.envd, "cat precious; ls -A / | grep upload; true") == "old"


@each_departure
def test_a_client_that_leaves_mid_download_ends_it(victim, leave):
    output(victim.envd, "truncate -s 1G sparse")
    connection = victim.envd.socket()
    connection.sendall(victim.envd.head("GET", "/files?path=sparse"))
    assert connection.recv(12) == b"HTTP/1.1 200"
    assert count_running(victim.envd, "hutch-files") == 1
    leave(connection)
    wait_for(lambda: count_running(victim.envd, "hutch-files") == 0, "the download to end")


@each_departure
def test_clients_that_leave_silent_streams_are_noticed(victim, leave):
    level = idle_footprint(victim.server)
    pid, stream = start(victim.envd, "sleep 600")
    stream.close()
    requests = {
        PROCESS + "Connect": frame({"process": {"pid": pid}}),
        FILESYSTEM + "WatchDir": frame({"path": "/tmp"}),
    }
    for path, body in [*requests.items()] * 10:
        connection = victim.envd.socket()
        headers = STREAM_HEADERS | {"Content-Length": str(len(body))}
        connection.sendall(victim.envd.head("POST", path, headers) + body)
        assert connection.recv(4096).startswith(b"HTTP/1.1 200")
        leave(connection)
    wait_for_footprint(victim.server, level)


def test_a_client_that_leaves_while_its_input_is_stuck_is_noticed(victim):
    level = idle_footprint(victim.server)
    pid, stream = start(victim.envd, "head -c 1; sleep 600")
    body = encode({"process": {"pid": pid}, "input": {"stdin": b64(bytes(4 * MIB))}})
    headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
    with stream, victim.envd.socket() as connection:
        connection.sendall(victim.envd.head("POST", PROCESS + "SendInput", headers) + body)
        assert "data" in next(stream)["event"]
    wait_for_footprint(victim.server, level)


def test_a_client_that_leaves_before_its_create_is_answered_leaks_nothing(victim):
    body = encode({"templateID": "base", "timeout": 1})
    request = victim.api.head("POST", "/v2/sandboxes", {"Content-Length": str(len(body))}) + body
    for _ in range(10):
        with victim.api.socket() as connection:
            connection.sendall(request)
    last, _ = create(victim.api, timeout=1)
    assert last in victim.server.records()
    wait_for(lambda: victim.server.records() == {victim.id}, "the sandboxes to expire")


@pytest.fixture
def watched(make_server):
    """A sandbox's client. After the test, neither the gateway nor the guest may have swelled."""
    server = measured(make_server(start=False))
    sandbox_id, envd = create(server.api)
    output(envd, "true")
    pids = [server.pid, host_pids(sandbox_id)["hutch-guest"]]
    before = [peak_memory_mb(pid) for pid in pids]
    yield envd
    growth = [peak_memory_mb(pid) - peak for pid, peak in zip(pids, before, strict=True)]
    assert max(growth) < FLAT_MB


def bytes_written(envd, pid):
    return int(output(envd, f"sed -n 's/^wchar: //p' /proc/{pid}/io"))


def test_endless_output_waits_for_a_client_that_has_stopped_reading(watched):
    pid, stream = start(watched, "exec yes")
    counts = []

    def stuck():
        counts.append(bytes_written(watched, pid))
        return len(counts) > 10 and counts[-10] == counts[-1]

    with stream:
        wait_for(stuck, "`yes` to be held back")
        assert 0 < counts[-1] < FLAT_MB * MIB
        wait_for(
            lambda: list(itertools.islice(stream, 50)) and bytes_written(watched, pid) > counts[-1],
            "`yes` to go on",
        )


def test_endless_output_that_nobody_hears_takes_no_memory(watched):
    pid, stream = start(watched, "exec yes")
    stream.close()
    wait_for(lambda: bytes_written(watched, pid) > LARGE_MB * MIB, "plenty of output")
    watched.post(PROCESS + "SendSignal", {"process": {"pid": pid}, "signal": 9}).expect(200)


def zipped(blocks):
    packer = zlib.compressobj(level=1, wbits=31)
    yield from map(packer.compress, blocks)
    yield packer.flush()


def as_part(blocks):
    before, after = multipart(("file", "large", b"CONTENT")).split(b"CONTENT")
    return itertools.chain([before], blocks, [after])


@pytest.mark.parametrize(
    ("headers", "wrap"),
    [
        (OCTET_STREAM, iter),
        (MULTIPART, as_part),
        (OCTET_STREAM | {"Content-Encoding": "gzip"}, zipped),
    ],
    ids=["octet-stream", "multipart", "gzip"],
)
def test_a_large_file_goes_up_and_down_in_flat_memory(watched, headers, wrap):
    def blocks():
        return (number.to_bytes(4) * (MIB // 4) for number in range(LARGE_MB))

    watched.post("/files?path=large", body=wrap(blocks()), headers=headers).expect(200)
    with watched.open("GET", "/files?path=large") as download:
        assert all(download.read(MIB) == block for block in blocks())
        assert download.read() == b""
