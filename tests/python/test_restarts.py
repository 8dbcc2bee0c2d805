"""Sandboxes outlive the server, which adopts the living and sweeps the rest."""

import os
import signal
import threading
import time
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

import pytest
from e2b import PtySize
from helpers import (
    ALL_TRACES,
    PROCESS,
    collect,
    create,
    create_on,
    epoch,
    host_pids,
    is_running,
    listed_ids,
    new_key,
    output,
    refusal,
    sh,
    start,
    traces,
    try_create,
    wait_until_removed,
)
from server import Server
from waiting import wait_for

ENDINGS = {
    "SIGTERM": Server.stop,
    "SIGINT": lambda server: server.stop(signal.SIGINT),
    "kill -9 of both": Server.kill,
    "kill -9 of the gateway": lambda server: server.kill(warden_too=False),
}
each_ending = pytest.mark.parametrize("end", ENDINGS.values(), ids=ENDINGS)


@each_ending
def test_the_sdk_carries_on_with_its_sandbox(own, end):
    sandbox = create_on(own, metadata={"a": "b"}, envs={"SECRET": "kept"}, timeout=100)
    sandbox.set_timeout(200)
    sandbox.files.write("note", "written before")
    reader = sandbox.commands.run("head -1", background=True, stdin=True)
    terminal = sandbox.pty.create(PtySize(rows=24, cols=80))
    watch = sandbox.files.watch_dir("/work")
    info = sandbox.get_info()

    end(own)
    own.start()
    assert sandbox.get_info() == info
    assert sh(sandbox, "echo $SECRET; cat note; mkdir /work/new") == "kept\nwritten before"
    assert [event.name for event in watch.get_new_events()] == ["new"]
    assert {command.pid for command in sandbox.commands.list()} == {reader.pid, terminal.pid}
    sandbox.commands.send_stdin(reader.pid, "still reading\n")
    assert sandbox.commands.connect(reader.pid).wait().stdout == "still reading\n"

    assert sh(create_on(own), "echo new") == "new"
    assert traces(own, sandbox.sandbox_id) == ALL_TRACES
    assert sandbox.kill()
    wait_until_removed(own, sandbox.sandbox_id)


def test_output_and_exit_status_from_while_the_server_was_down_are_kept(own):
    sandbox_id, envd = create(own.api)
    pid, stream = start(envd, "sleep 600; echo meanwhile; exit 4")
    sleeper = wait_for(lambda: host_pids(sandbox_id).get("sleep"), "sleep to start")
    own.kill()
    with pytest.raises(ConnectionError):
        stream.finish()
    os.kill(sleeper, signal.SIGKILL)
    wait_for(lambda: "sh" not in host_pids(sandbox_id), "the command to end")

    own.start()
    found = collect(envd.stream(PROCESS + "Connect", {"process": {"pid": pid}}))
    assert (found["stdout"], found["end"]["exitCode"]) == (b"meanwhile\n", 4)


def test_a_commands_timeout_holds_while_the_server_is_down(own):
    sandbox_id, envd = create(own.api)
    _, stream = start(envd, "exec sleep 600", {"Connect-Timeout-Ms": "1500"})
    with stream:
        wait_for(lambda: "sleep" in host_pids(sandbox_id), "sleep to start")
        own.kill()
    wait_for(lambda: "sleep" not in host_pids(sandbox_id), "the timeout")


def test_deadlines_hold_across_a_restart(own):
    overdue, _ = create(own.api, timeout=1)
    due_later, _ = create(own.api, timeout=3)
    lasting, _ = create(own.api)
    first_deadline = epoch(own.api.get(f"/sandboxes/{overdue}").expect(200)["endAt"])
    own.kill()
    wait_for(lambda: time.time() > first_deadline, "the first deadline to pass")

    own.start()
    refusal(own.api.get(f"/sandboxes/{overdue}"), 404)
    for sandbox_id in (overdue, due_later):
        wait_until_removed(own, sandbox_id)
    assert listed_ids(own.api) == [lasting]


def test_owners_order_and_idempotency_keys_hold_across_a_restart(own):
    tenant = own.api.with_key(new_key(own, "tenant")["key"])
    keyed = tenant.with_headers({"Idempotency-Key": "once"})
    first = create(keyed)
    ids = [first[0]] + [create(tenant)[0] for _ in range(5)]
    own.kill()
    own.start()
    assert create(keyed) == first
    assert (listed_ids(tenant, order="asc"), listed_ids(own.api)) == (ids, [])


def test_an_adopted_sandbox_is_still_watched(own):
    sandbox_id, envd = create(own.api)
    own.restart()
    os.kill(host_pids(sandbox_id)["hutch-guest"], signal.SIGKILL)
    wait_until_removed(own, sandbox_id)
    assert not is_running(envd)


def test_a_sandbox_that_died_meanwhile_is_swept(own):
    (dead, dead_envd), (living, _) = create(own.api), create(own.api)
    own.kill()
    os.kill(host_pids(dead)["hutch-guest"], signal.SIGKILL)
    wait_for(lambda: not host_pids(dead), "the guest to die")
    own.start()
    assert listed_ids(own.api) == [living]
    assert not is_running(dead_envd)
    wait_until_removed(own, dead)


def test_a_running_sandbox_that_the_database_does_not_know_is_swept(own):
    known, _ = create(own.api)
    own.stop()
    backup = {path: path.read_bytes() for path in own.state.glob("data/hutch.db*")}
    own.start()
    orphan, _ = create(own.api)
    own.stop()
    for path in own.state.glob("data/hutch.db*"):
        path.write_bytes(backup.get(path, b""))

    own.start()
    wait_until_removed(own, orphan)
    assert listed_ids(own.api) == [known]


def test_a_disk_without_a_record_and_an_empty_record_are_swept(make_server):
    server = make_server(storage={"driver": "directory"})
    server.stop()
    (server.state / "disks/ionlyadisk/upper").mkdir(parents=True)
    (server.state / "records/ionlyarecord").touch()
    server.start()
    wait_until_removed(server, "ionlyarecord")
    wait_for(lambda: not traces(server, "ionlyadisk"), "the disk to be removed")


def test_the_pool_is_attached_once_and_let_go_with_its_last_user(own):
    def attachments():
        count = 0
        for path in Path("/sys/block").glob("loop*/loop/backing_file"):
            with suppress(OSError):  # Another server's device may go meanwhile.
                count += own.directory.name in path.read_text()
        return count

    sandbox_id, _ = create(own.api)
    for _ in range(2):
        own.kill()
        own.start()
        assert attachments() == 1
    own.api.delete(f"/sandboxes/{sandbox_id}").expect(204)
    wait_until_removed(own, sandbox_id)
    own.stop()
    wait_for(lambda: attachments() == 0, "the loop device to be detached")


def test_the_gateway_does_not_carry_on_without_its_warden(own):
    _, envd = create(own.api)
    os.kill(own.warden_pid, signal.SIGKILL)
    assert own.wait() == 1
    assert "warden" in own.log()
    own.start()
    assert output(envd, "echo unharmed") == "unharmed"


def test_a_hang_up_does_not_stop_the_server(own):
    os.killpg(own.pid, signal.SIGHUP)
    assert output(create(own.api)[1], "sleep 0.2; echo serving") == "serving"


@pytest.mark.concurrent
@each_ending
def test_an_ending_amid_creates_and_kills_loses_nothing_and_leaves_nothing(own, end):
    kept, killed, seen = {}, set(), set()

    def churn():
        with suppress(OSError, HTTPException):
            while True:
                replies = [try_create(own.api), try_create(own.api)]
                if any(reply.status != 201 for reply in replies):
                    return
                keep, kill = (reply.json() for reply in replies)
                kept[keep["sandboxID"]] = keep["envdAccessToken"]
                if own.api.delete(f"/sandboxes/{kill['sandboxID']}").status == 204:
                    killed.add(kill["sandboxID"])

    for _ in range(2):
        goal = len(killed) + 4
        threads = [threading.Thread(target=churn) for _ in range(4)]
        for thread in threads:
            thread.start()
        wait_for(lambda goal=goal: len(killed) >= goal, "some kills")
        end(own)
        for thread in threads:
            thread.join()
        seen |= own.records()
        own.start()

    listed = set(listed_ids(own.api))
    assert kept.keys() <= listed and not killed & listed
    for sandbox_id in listed:
        token = own.api.get(f"/sandboxes/{sandbox_id}").expect(200)["envdAccessToken"]
        assert output(own.api.inside(sandbox_id, kept.get(sandbox_id, token)), "echo up") == "up"
    for sandbox_id in (seen | killed) - listed:
        wait_until_removed(own, sandbox_id)


def test_commands_ignore_no_signal_though_the_server_was_started_by_nohup(make_server):
    server = make_server(start=False)
    server.launcher = ["env", "--ignore-signal=HUP,INT,QUIT"]
    ignored = output(create(server.start().api)[1], "exec grep SigIgn /proc/self/status")
    assert int(ignored.split()[1], 16) == 0
