"""Pausing and resuming: with the processes ("full"), or with only the files ("filesystem")."""

import time
from pathlib import Path

import pytest
from e2b import Sandbox, SandboxNotFoundException, SandboxQuery, SandboxState
from helpers import (
    ALL_TRACES,
    FILESYSTEM,
    PROCESS,
    collect,
    count_processes,
    create,
    each_pause,
    epoch,
    host_pids,
    is_running,
    listed_ids,
    output,
    pause,
    reasons_for_ending,
    refusal,
    resume,
    seconds_left,
    sh,
    start,
    state_of,
    traces,
    wait_for_state,
    wait_until_removed,
)
from waiting import wait_for

BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
WAKING = {"autoPause": True, "autoResume": {"enabled": True}}


def cpu_ns(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def test_a_full_pause_keeps_processes_pids_and_servers(sandbox):
    sandbox.files.write("page", "served")
    web = sandbox.commands.run("exec python3 -m http.server 8000", background=True, timeout=0)
    reader = sandbox.commands.run("head -1", background=True, stdin=True)
    fetch = "curl -s 127.0.0.1:8000/page || true"
    wait_for(lambda: sh(sandbox, fetch) == "served", "the server to listen")
    boot_id = sh(sandbox, f"touch /dev/shm/in-memory; {BOOT_ID}")

    assert sandbox.pause()
    assert not sandbox.is_running()
    sandbox.connect()
    assert {command.pid for command in sandbox.commands.list()} == {web.pid, reader.pid}
    assert sh(sandbox, f"ls /dev/shm; {BOOT_ID}; {fetch}") == f"in-memory\n{boot_id}\nserved"
    sandbox.commands.send_stdin(reader.pid, "still reading\n")
    assert sandbox.commands.connect(reader.pid).wait().stdout == "still reading\n"


def test_a_full_pause_uses_no_cpu(api):
    def start_spinner():
        sandbox_id, envd = create(api)
        output(envd, "yes > /dev/null 2>&1 &")
        return sandbox_id, wait_for(lambda: host_pids(sandbox_id).get("yes"), "yes to start")

    def wait_for_spin(pid):
        goal = cpu_ns(pid) + 100_000_000
        wait_for(lambda: cpu_ns(pid) > goal, "a tenth of a second of CPU to be used")

    (sandbox_id, spinner), (_, control) = start_spinner(), start_spinner()
    pause(api, sandbox_id)
    used = {pid: cpu_ns(pid) for pid in host_pids(sandbox_id).values()}
    wait_for_spin(control)
    assert {pid: cpu_ns(pid) for pid in used} == used
    resume(api, sandbox_id)
    wait_for_spin(spinner)


def test_a_filesystem_pause_keeps_nothing_but_the_files(server, make_sandbox):
    sandbox = make_sandbox(envs={"SECRET": "kept"})
    sandbox.commands.run("sleep 600", background=True)
    boot_id = sh(sandbox, f"echo unsynced > note; touch /dev/shm/in-memory; {BOOT_ID}")

    assert sandbox.pause(mode="filesystem")
    assert traces(server, sandbox.sandbox_id) == {"disk"}
    sandbox.connect()
    assert traces(server, sandbox.sandbox_id) == ALL_TRACES
    assert sh(sandbox, "cat note; ls /dev/shm; echo $SECRET") == "unsynced\nkept"
    assert sh(sandbox, BOOT_ID) != boot_id
    assert (sandbox.commands.list(), count_processes(sandbox, "sleep")) == ([], 0)


def test_a_frozen_sandbox_can_be_resumed_without_its_processes(sandbox):
    boot_id = sh(sandbox, f"echo kept > note; sleep 600 > /dev/null 2>&1 & {BOOT_ID}")
    sandbox.pause()
    sandbox.connect(on_resume="reboot")
    assert (sh(sandbox, "cat note"), count_processes(sandbox, "sleep")) == ("kept", 0)
    assert sh(sandbox, BOOT_ID) != boot_id


@each_pause
@pytest.mark.parametrize(
    "route", ["/v2/sandboxes/{}/connect", "/sandboxes/{}/connect", "/sandboxes/{}/resume"]
)
def test_a_resume_is_201_with_the_same_tokens_and_a_new_deadline(api, kind, route):
    made = api.post("/v2/sandboxes", {"templateID": "base", "timeout": 900}).expect(201)
    sandbox_id = made["sandboxID"]
    pause(api, sandbox_id, kind)
    for status in (201, 200):
        assert api.post(route.format(sandbox_id), {"timeout": 100}).expect(status) == made
    end_at = epoch(api.get(f"/sandboxes/{sandbox_id}").expect(200)["endAt"])
    assert end_at == pytest.approx(time.time() + 100, abs=30)
    assert output(api.inside(sandbox_id, made["envdAccessToken"]), "echo up") == "up"


@each_pause
def test_a_paused_sandbox_is_listed_as_such_and_does_no_work(api, kind):
    (paused, envd), (running, _) = create(api), create(api)
    pause(api, paused, kind)
    assert state_of(api, paused) == kind
    assert listed_ids(api) == [running, paused]
    assert listed_ids(api, state="running") == [running]
    only_paused = SandboxQuery(state=[SandboxState.PAUSED])
    found = Sandbox.list(only_paused, api_key=api.headers["X-API-Key"]).next_items()
    assert [info.sandbox_id for info in found] == [paused]

    assert not is_running(envd)
    assert refusal(envd.post(PROCESS + "List", {}), 502) == "The sandbox was not found"
    for action, body in {"pause": {}, "fork": {}, "timeout": {"timeout": 9}}.items():
        assert "paused" in refusal(api.post(f"/sandboxes/{paused}/{action}", body), 409)
    assert state_of(api, paused) == kind


def test_the_sdk_tells_a_second_pause_from_a_missing_sandbox(sandbox):
    assert (sandbox.pause(), sandbox.pause()) == (True, False)
    assert sandbox.kill()
    for call in (sandbox.pause, sandbox.connect):
        with pytest.raises(SandboxNotFoundException):
            call()


@each_pause
def test_a_pause_drops_open_streams(api, kind):
    sandbox_id, envd = create(api)
    streams = [start(envd, "sleep 600")[1], envd.stream(FILESYSTEM + "WatchDir", {"path": "/work"})]
    pause(api, sandbox_id, kind)
    for stream in streams:
        with pytest.raises(ConnectionError):
            stream.finish()


@each_pause
def test_killing_a_paused_sandbox_leaves_nothing(server, api, kind):
    sandbox_id, envd = create(api)
    output(envd, "sleep 600 > /dev/null 2>&1 &")
    pause(api, sandbox_id, kind)
    api.delete(f"/sandboxes/{sandbox_id}").expect(204)
    refusal(api.post(f"/v2/sandboxes/{sandbox_id}/connect", {}), 404)
    wait_until_removed(server, sandbox_id)


@each_pause
def test_every_write_outlasts_five_pauses_one_of_them_at_the_deadline(server, make_sandbox, kind):
    sandbox = make_sandbox(lifecycle={"on_timeout": {"action": "pause", "mode": kind}})
    assert sandbox.get_info().lifecycle["on_timeout"] == "pause"
    for cycle in range(5):
        sandbox.files.write(f"cycles/{cycle}", f"{cycle}\n")
        sh(sandbox, f"echo {cycle} >> appended")
        if cycle == 2:
            sandbox.set_timeout(1)
        else:
            sandbox.pause(mode=kind)
        wait_for_state(server.api, sandbox.sandbox_id, kind)
        sandbox = Sandbox.connect(sandbox.sandbox_id)
        assert sh(sandbox, "cat cycles/* appended").split() == list("01234"[: cycle + 1] * 2)


def test_traffic_wakes_a_sandbox_that_asked_for_it_and_a_health_check_does_not(make_sandbox):
    sandbox = make_sandbox(timeout=1, lifecycle={"on_timeout": "pause", "auto_resume": True})
    wait_for(lambda: not sandbox.is_running(), "the deadline")
    assert sandbox.get_info().state == SandboxState.PAUSED
    assert sh(sandbox, "echo awake") == "awake"
    assert seconds_left(sandbox) == pytest.approx(300, abs=30)


def test_a_wrong_token_wakes_nothing(api):
    sandbox_id, _ = create(api, **WAKING)
    pause(api, sandbox_id)
    api.inside(sandbox_id, "wrong").post(PROCESS + "List", {}).expect(401)
    assert state_of(api, sandbox_id) == "full"


def test_traffic_does_not_wake_a_sandbox_that_has_only_its_files(api):
    sandbox_id, envd = create(api, **WAKING)
    pause(api, sandbox_id, "filesystem")
    refusal(envd.post(PROCESS + "List", {}), 502)
    assert state_of(api, sandbox_id) == "filesystem"


def test_a_paused_sandbox_lasts_for_its_retention_and_otherwise_for_ever(server, api):
    unlimited, reprieved = create(api)[0], create(api, pausedRetentionSeconds=3)[0]
    resumed, shortened = create(api, pausedRetentionSeconds=3)[0], create(api)[0]
    brief = create(api, pausedRetentionSeconds=3)[0]

    def retain(sandbox_id, seconds):
        body = {"pausedRetentionSeconds": seconds}
        api.request("PUT", f"/sandboxes/{sandbox_id}/paused-retention", body).expect(204)

    api.post(f"/sandboxes/{unlimited}/timeout", {"timeout": 3}).expect(204)
    pause(api, unlimited)
    pause(api, reprieved)
    retain(reprieved, None)
    pause(api, resumed)
    resume(api, resumed)
    pause(api, shortened, "filesystem")
    retain(shortened, 1)
    pause(api, brief)

    for sandbox_id in (shortened, brief):
        wait_until_removed(server, sandbox_id)
    assert reasons_for_ending(api) == {shortened: "expired", brief: "expired"}
    assert listed_ids(api, order="asc") == [unlimited, reprieved, resumed]


def test_the_sdk_sets_and_shows_the_retention(make_sandbox):
    sandbox = make_sandbox(lifecycle={"on_timeout": "pause", "paused_retention": 3600})
    info = sandbox.get_info()
    assert (info.lifecycle["paused_retention"], info.paused_expires_at) == (3600, None)
    sandbox.set_paused_retention(7200)
    sandbox.pause()
    assert epoch(sandbox.get_info().paused_expires_at) == pytest.approx(time.time() + 7200, abs=30)


def test_time_spent_frozen_does_not_count_toward_a_commands_timeout(api):
    sandbox_id, envd = create(api)
    pid, stream = start(envd, "exec sleep 600", {"Connect-Timeout-Ms": "8000"})
    overdue = time.monotonic() + 8.2
    pause(api, sandbox_id)
    stream.close()
    wait_for(lambda: time.monotonic() > overdue, "the timeout to pass on the host's clock")

    resume(api, sandbox_id)
    assert output(envd, f"sleep 0.1; cat /proc/{pid}/comm") == "sleep"
    found = collect(envd.stream(PROCESS + "Connect", {"process": {"pid": pid}}))
    assert "timeout" in found["end"]["error"]


@each_pause
def test_a_sandbox_with_a_full_disk_resumes_and_keeps_its_quota(api, kind):
    sandbox_id, envd = create(api, metadata={"hutch.disk_mb": "32"})
    fill = "cat /dev/zero 2>&1 > ballast || true"
    assert "quota exceeded" in output(envd, f"echo kept > note; {fill}")
    pause(api, sandbox_id, kind)
    resume(api, sandbox_id)
    assert output(envd, "cat note") == "kept"
    assert "quota exceeded" in output(envd, "(head -c 32M /dev/zero > more) 2>&1 || true")
    assert output(envd, "rm -f ballast more && sync . && echo room > note && cat note") == "room"


@pytest.mark.parametrize(
    ("method", "action", "body"),
    [
        ("POST", "pause", {"memory": "no"}),
        ("POST", "pause", {"colour": "red"}),
        ("POST", "connect", {"memory": 0}),
        ("PUT", "paused-retention", {"pausedRetentionSeconds": 0}),
        ("POST", "fork", {"count": 0}),
        ("POST", "fork", {"count": 101}),
        ("POST", "fork", {"timeout": 0}),
    ],
    ids=str,
)
def test_a_bad_field_is_refused_by_name_and_changes_nothing(api, method, action, body):
    sandbox_id, _ = create(api)
    (field,) = body
    assert field in refusal(api.request(method, f"/sandboxes/{sandbox_id}/{action}", body), 400)
    assert listed_ids(api, state="running") == [sandbox_id]
