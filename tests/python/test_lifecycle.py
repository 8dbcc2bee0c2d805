"""A sandbox's life after its creation: connecting, deadlines, expiry and killing."""

import os
import signal
import time

import pytest
from e2b import Sandbox, SandboxNotFoundException, SandboxNotRunningException
from helpers import (
    ALL_TRACES,
    FILESYSTEM,
    create,
    epoch,
    host_pids,
    is_running,
    listed_ids,
    refusal,
    seconds_left,
    sh,
    start,
    traces,
    wait_until_removed,
)
from waiting import wait_for


def test_connect_reaches_the_same_sandbox(sandbox):
    sandbox.files.write("note", "kept")
    assert sh(Sandbox.connect(sandbox.sandbox_id), "cat note") == "kept"


@pytest.mark.parametrize("prefix", ["/v2", ""])
def test_connect_extends_a_life_and_never_shortens_it(api, prefix):
    sandbox_id, envd = create(api, timeout=100)

    def left_after_connect(timeout):
        reply = api.post(f"{prefix}/sandboxes/{sandbox_id}/connect", {"timeout": timeout})
        assert reply.expect(200)["envdAccessToken"] == envd.headers["X-Access-Token"]
        return epoch(api.get(f"/sandboxes/{sandbox_id}").expect(200)["endAt"]) - time.time()

    assert 70 < left_after_connect(5) <= 100
    assert 970 < left_after_connect(1000) <= 1000


def test_connect_defaults_to_five_minutes(make_sandbox):
    sandbox = make_sandbox(timeout=60)
    Sandbox.connect(sandbox.sandbox_id)
    assert 270 < seconds_left(sandbox) <= 300


def test_set_timeout_lengthens_and_shortens(sandbox):
    for seconds in (1000, 50):
        sandbox.set_timeout(seconds)
        assert seconds - 30 < seconds_left(sandbox) <= seconds


@pytest.mark.parametrize(
    "body", [{}, {"timeout": -1}, {"timeout": "soon"}, {"timeout": 86401}], ids=str
)
def test_a_bad_timeout_is_refused(server, sandbox, body):
    reply = server.api.post(f"/sandboxes/{sandbox.sandbox_id}/timeout", body)
    assert "timeout" in refusal(reply, 400)
    assert seconds_left(sandbox) > 200


def test_a_sandbox_is_removed_at_its_deadline_with_nobody_asking(server, api):
    sandbox_id, envd = create(api, timeout=1)
    deadline = epoch(api.get(f"/sandboxes/{sandbox_id}").expect(200)["endAt"])
    wait_until_removed(server, sandbox_id)
    assert time.time() >= deadline
    assert not is_running(envd)
    assert listed_ids(api) == []


def test_deadlines_that_moved_are_the_ones_that_count(api):
    extended, extended_envd = create(api, timeout=2)
    api.post(f"/sandboxes/{extended}/timeout", {"timeout": 300}).expect(204)
    shortened, shortened_envd = create(api, timeout=300)
    api.post(f"/sandboxes/{shortened}/timeout", {"timeout": 2}).expect(204)

    wait_for(lambda: not is_running(shortened_envd), "the shortened life to end")
    assert is_running(extended_envd)


def test_kill_takes_effect_before_its_reply(api):
    sandbox_id, envd = create(api)
    assert is_running(envd)
    api.delete(f"/sandboxes/{sandbox_id}").expect(204)
    assert envd.get("/health").expect(502) == {
        "sandboxId": sandbox_id,
        "message": "The sandbox was not found",
        "code": 502,
    }
    assert listed_ids(api) == []


def test_kill_leaves_nothing_on_the_host(server, sandbox):
    sh(sandbox, "setsid sleep 600 & sudo setsid sleep 600 &")
    assert traces(server, sandbox.sandbox_id) == ALL_TRACES
    sandbox.kill()
    wait_until_removed(server, sandbox.sandbox_id)


def test_a_killed_sandbox_is_not_found_by_any_call(sandbox):
    assert sandbox.kill()
    assert not sandbox.kill()
    for call in (sandbox.get_info, sandbox.connect, lambda: sandbox.set_timeout(10)):
        with pytest.raises(SandboxNotFoundException):
            call()
    for call in (sandbox.commands.run, sandbox.files.read, sandbox.files.list):
        with pytest.raises(SandboxNotRunningException):
            call("anything")


@pytest.mark.parametrize(
    "end", [Sandbox.kill, lambda box: box.set_timeout(1)], ids=["kill", "expiry"]
)
def test_a_command_learns_that_its_sandbox_has_ended(sandbox, end):
    command = sandbox.commands.run("sleep 600", background=True)
    end(sandbox)
    with pytest.raises(SandboxNotRunningException, match="killed or reached its end of life"):
        command.wait()


def test_streams_are_dropped_with_no_last_frame_when_the_sandbox_dies(sandbox, envd):
    _, command = start(envd, "sleep 600")
    watch = envd.stream(FILESYSTEM + "WatchDir", {"path": "/tmp"})
    assert next(watch) == {"start": {}}
    sandbox.kill()
    for stream in (command, watch):
        with pytest.raises(ConnectionError):
            stream.finish()


def test_a_sandbox_whose_guest_dies_is_noticed_and_removed(server, api):
    sandbox_id, envd = create(api)
    os.kill(host_pids(sandbox_id)["hutch-guest"], signal.SIGKILL)
    wait_until_removed(server, sandbox_id)
    assert not is_running(envd)
    refusal(api.get(f"/sandboxes/{sandbox_id}"), 404)
