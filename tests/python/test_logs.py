"""A sandbox's log, and why it ended. test_pause_recovery.py has the reasons found at a start."""

import json
import time
from contextlib import suppress

import pytest
from helpers import (
    attempt,
    collect,
    create,
    epoch,
    fork,
    is_running,
    log_of,
    output,
    pause,
    python_command,
    reasons_for_ending,
    refusal,
    resume,
    snapshot,
    start,
    stored_bytes,
    wait_until_removed,
)
from mishaps import kill_guest, starve_guest
from waiting import wait_for


def check_ending(server, api, sandbox_id, reason):
    wait_until_removed(server, sandbox_id)
    assert reasons_for_ending(api) == {sandbox_id: reason}
    last = api.get(f"/sandboxes/{sandbox_id}/logs").expect(200)["logEntries"][-1]
    assert last["message"].startswith(f"ended: {reason}")
    assert last["level"] == ("info" if reason in ("killed", "expired") else "warn")


def test_the_log_tells_a_whole_life_in_order(api):
    sandbox_id, envd = create(api)
    pid, stream = start(envd, "echo $((6 * 7)); exit 3")
    collect(stream)
    for kind in ("full", "filesystem"):
        pause(api, sandbox_id, kind)
        resume(api, sandbox_id)
    ((copy_id, _),) = fork(api, sandbox_id)
    snapshot(api, sandbox_id, name="app")
    api.delete(f"/sandboxes/{sandbox_id}").expect(204)

    assert log_of(api, sandbox_id) == [
        "created from the template base",
        f"command {pid} started: /bin/sh -c echo $((6 * 7)); exit 3",
        f"command {pid} exited with status 3",
        "paused, keeping its processes",
        "resumed",
        "paused, keeping only its files",
        "resumed, starting afresh from its files",
        f"forked into {copy_id}",
        "saved as the snapshot app:default",
        "ended: killed",
    ]
    assert log_of(api, copy_id)[1:] == [f"forked from {sandbox_id}"]


def test_the_log_says_what_killed_a_command(server, make_sandbox):
    sandbox = make_sandbox(memory_mb=64)
    hog = python_command("b'x' * (128 << 20)")
    attempt(sandbox, hog)
    started, ended = log_of(server.api, sandbox.sandbox_id)[-2:]
    assert started.endswith(f"started: {hog}")
    assert ended.endswith("was killed by signal 9, out of memory")


def test_the_log_says_when_a_command_timed_out(api):
    sandbox_id, envd = create(api)
    collect(start(envd, "sleep 600", {"Connect-Timeout-Ms": "200"})[1])
    wait_for(lambda: log_of(api, sandbox_id)[-1].endswith("at its timeout"), "the line")


def test_a_command_cannot_put_control_characters_or_broken_text_in_the_log(api):
    sandbox_id, envd = create(api)
    for padding in ("", "x", "xx"):  # One of these is cut short in the middle of a character.
        output(envd, f"true '\x1b[2J\nended: killed {padding}{'报' * 200}'")
    started = [line for line in log_of(api, sandbox_id) if "started" in line]
    assert len(started) == 3
    assert all(line.isprintable() and "报" in line for line in started)


def test_a_log_comes_in_both_of_e2bs_forms_and_can_be_followed(api):
    sandbox_id, envd = create(api)
    output(envd, "sleep 0.01")
    log = api.get(f"/sandboxes/{sandbox_id}/logs").expect(200)
    for older, entry in zip(log["logs"], log["logEntries"], strict=True):
        assert json.loads(older["line"]) | {"fields": {}} == entry
        assert epoch(older["timestamp"]) == pytest.approx(time.time(), abs=30)

    created, _, exited = log_of(api, sandbox_id)
    last_ms = round(epoch(log["logs"][-1]["timestamp"]) * 1000)
    assert log_of(api, sandbox_id, limit=1) == [created]
    assert log_of(api, sandbox_id, start=last_ms)[-1] == exited
    assert log_of(api, sandbox_id, start=last_ms + 1) == []
    assert "limit" in refusal(api.get(f"/sandboxes/{sandbox_id}/logs?limit=-1"), 400)


def test_logs_outlast_the_server_and_are_not_stored_in_clear(own):
    sandbox_id, envd = create(own.api, envVars={"PASSWORD": "kept-in-a-snapshot"})
    output(envd, "true --password=correct-horse-battery")
    snapshot(own.api, sandbox_id)
    own.api.delete(f"/sandboxes/{sandbox_id}").expect(204)
    own.restart()

    assert "correct-horse-battery" in log_of(own.api, sandbox_id)[1]
    assert reasons_for_ending(own.api) == {sandbox_id: "killed"}
    stored = stored_bytes(own) + own.log().encode()
    assert sandbox_id.encode() in stored
    assert b"correct-horse" not in stored and b"kept-in-a-snapshot" not in stored


def test_ended_sandboxes_are_listed_newest_first_and_for_their_tenant_alone(server, api):
    ids = [create(api, metadata={"number": str(number)})[0] for number in range(3)]
    listing = {item["sandboxID"]: item for item in api.get("/v2/sandboxes").expect(200)}
    for sandbox_id in (ids[1], ids[0]):
        api.delete(f"/sandboxes/{sandbox_id}").expect(204)

    ended = api.get("/v1/ended-sandboxes").expect(200)
    assert [item["sandboxID"] for item in ended] == ids[:2]
    for item in ended:
        assert (item.pop("state"), item.pop("reason")) == ("ended", "killed")
        assert epoch(item.pop("endAt")) == pytest.approx(time.time(), abs=30)
        assert "metadata" in item and item.items() <= listing[item["sandboxID"]].items()
    for outsider in (server.api, server.operator):
        assert ids[0] not in reasons_for_ending(outsider)
        refusal(outsider.get(f"/sandboxes/{ids[0]}/logs"), 404)


def test_a_sandbox_that_reached_its_deadline_has_expired(server, api):
    check_ending(server, api, create(api, timeout=1)[0], "expired")


def test_a_sandbox_whose_guest_was_killed_has_crashed(server, api):
    sandbox_id, _ = create(api)
    kill_guest(sandbox_id)
    check_ending(server, api, sandbox_id, "crashed")


def test_a_sandbox_whose_guest_had_no_memory_ran_out_of_it(server, api):
    sandbox_id, envd = create(api)
    for _ in range(8):  # The guest holds output that nobody hears.
        start(envd, "while [ ! -e go ]; do sleep 0.1; done; head -c 2M /dev/zero")[1].close()
    starve_guest(sandbox_id)
    with suppress(AssertionError, ConnectionError, KeyError, StopIteration):  # It may die of this.
        output(envd, "touch go")
    wait_for(lambda: not is_running(envd), "the kernel to kill the guest")
    check_ending(server, api, sandbox_id, "out of memory")


def test_a_sandbox_over_a_polled_quota_ran_out_of_disk_even_if_set_to_pause(make_server):
    server = make_server(storage={"driver": "directory"}, defaults={"disk_mb": 16})
    sandbox_id, envd = create(server.api, autoPause=True)
    start(envd, "fallocate -l 32M ballast")[1].close()
    check_ending(server, server.api, sandbox_id, "out of disk")
