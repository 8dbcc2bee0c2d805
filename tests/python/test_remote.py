"""The e2b profile against a second hutch. The conformance suite has what all profiles share."""

import os
import platform
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2b import Template
from e2b_code_interpreter import Sandbox as CodeSandbox
from helpers import (
    MIB,
    OCTET_STREAM,
    at_once,
    collect,
    create,
    create_on,
    epoch,
    idle_footprint,
    listed_ids,
    log_of,
    output,
    pause,
    python_command,
    reasons_for_ending,
    refusal,
    refused_start,
    resume,
    sdk_options,
    sh,
    snapshot,
    start,
    state_of,
    stored_bytes,
    tenant,
    try_create,
    wait_for_footprint,
    wait_for_state,
)
from interpreter_fixtures import build_interpreter
from mcp_calls import Agent
from raw import acting_as
from remote_fixtures import PROFILE, Pair, paired
from waiting import wait_for

DOOR_PORT = "49982"
SHORT_TIMEOUT_S = 4


@pytest.fixture(scope="module")
def lasting_pair():
    with paired() as made:
        yield made


@pytest.fixture
def pair(lasting_pair):
    """A test may change and restart either server. Both are emptied after it."""
    near, far = lasting_pair.near, lasting_pair.far
    yield lasting_pair
    if not far.process:
        far.start()
    changed = near.settings["e2b"]
    lasting_pair.aim()
    if not near.process:
        near.start()
    elif changed != near.settings["e2b"]:
        near.restart()
    for server in (near, far):
        while ids := listed_ids(server.api):
            for sandbox_id in ids:
                server.api.delete(f"/sandboxes/{sandbox_id}")


def restart_with(pair, **e2b):
    pair.aim(**e2b)
    pair.near.restart()


def profiles(api):
    return {each["name"]: each for each in api.get("/v1/profiles").expect(200)}


def wait_for_renewal(pair, sandbox_id):
    before = pair.twin(sandbox_id)["endAt"]
    wait_for(lambda: pair.twin(sandbox_id)["endAt"] != before, "a renewal")


def failure_in(envd):
    return envd.post("/filesystem.Filesystem/Stat", {"path": "/"})


def behind_our_back(pair, sandbox_id, user="root"):
    """A client of the service's own agent in a sandbox."""
    twin = pair.twin(sandbox_id)
    theirs = pair.far.api.inside(twin["sandboxID"], twin["envdAccessToken"])
    return theirs.with_headers(acting_as(user))


def kill_door(theirs):
    output(theirs, "kill $(pgrep -ox hutch-door)")
    wait_for(lambda: output(theirs, "pgrep -x hutch-door; true") == "", "the door to end")


# Settings and access


def test_it_is_off_unless_the_settings_name_a_service(pair, make_server):
    plain = make_server(start=False)
    plain.environment |= pair.far.env()
    plain.start()
    assert "e2b" not in profiles(plain.api)
    assert 'no profile "e2b"' in refusal(try_create(plain.api, metadata=PROFILE), 400)
    assert profiles(pair.near.api)["e2b"]["remote"]


URLS = {"api_url": "http://127.0.0.1:1", "sandbox_url": "http://127.0.0.1:1"}
KEYED = URLS | {"api_key": "hidden"}


@pytest.mark.parametrize(
    ("e2b", "complaint"),
    [
        ({"api_key": "hidden"}, "needs api_url"),
        (KEYED | {"domain": "sandboxes.test"}, "one of sandbox_url and domain"),
        (KEYED | {"sandbox_url": "", "domain": "https://sandboxes.test"}, "e2b.domain must be"),
        (KEYED | {"api_url": "http://user:hidden@127.0.0.1:1"}, "e2b.api_url: it must be"),
        (KEYED | {"sandbox_url": "127.0.0.1:1"}, "e2b.sandbox_url: it must be"),
        (KEYED | {"api_key": "hidden words"}, "one word"),
        (KEYED | {"api_key_env": "NAME"}, "exactly one of api_key_file"),
        (URLS, "exactly one of api_key_file"),
        (URLS | {"api_key_env": "hidden"}, "is not set"),
        (URLS | {"api_key_file": "missing"}, "e2b.api_key_file"),
    ],
)
def test_bad_settings_are_refused_by_name_and_show_no_key(make_server, e2b, complaint):
    said = refused_start(make_server(start=False, e2b=e2b))
    assert complaint in said
    assert "hidden" not in said


def test_the_key_can_come_from_a_named_variable_and_is_kept_nowhere(pair):
    near, key = pair.near, pair.far.key
    near.environment["FAR_KEY"] = key
    restart_with(pair, api_key_file="", api_key_env="FAR_KEY")
    del near.environment["FAR_KEY"]
    sandbox_id, envd = pair.create()
    twin = pair.twin(sandbox_id)

    assert key not in output(envd, "env; sudo cat /proc/[0-9]*/environ; true") + near.log()
    for secret in (key, twin["envdAccessToken"]):
        assert secret.encode() not in stored_bytes(near)
    assert twin["envdAccessToken"] not in str(near.api.get(f"/sandboxes/{sandbox_id}").json())


def test_a_wrong_key_stops_the_profile_and_loses_no_sandbox(pair):
    sandbox_id, envd = pair.create()
    wrong = "e2b_" + "0" * 40
    restart_with(pair, api_key_file="", api_key=wrong)
    assert list(profiles(pair.near.api)) == ["native"]
    said = refusal(try_create(pair.near.api, metadata=PROFILE), 400)
    assert "refuses this server's credentials" in said
    assert wrong not in said + pair.near.log()

    restart_with(pair)
    assert state_of(pair.near.api, sandbox_id) == "running"
    assert output(envd, "echo here") == "here"


def test_only_the_named_tenants_may_use_it(pair):
    other = tenant(pair.near, "other")
    assert "e2b" not in profiles(other)
    assert "e2b.tenants" in refusal(try_create(other, metadata=PROFILE), 403)
    assert pair.listed() == []

    earlier_id, _ = pair.create()
    pause(pair.near.api, earlier_id)
    restart_with(pair, tenants=["other"])
    refusal(pair.near.api.post(f"/sandboxes/{earlier_id}/connect", {}), 403)
    refusal(try_create(pair.near.api, metadata=PROFILE), 403)
    sandbox_id, envd = create(other, metadata=PROFILE)
    assert output(envd, "whoami") == "user"
    other.delete(f"/sandboxes/{sandbox_id}").expect(204)


# What the service is asked for


def test_it_is_tagged_and_private_and_pauses_there_after_two_minutes(pair):
    sandbox_id, _ = create(pair.near.api, metadata=PROFILE | {"mine": "x"}, timeout=3600)
    twin = pair.twin(sandbox_id)
    assert twin["metadata"].keys() == {"hutch-owner", "hutch-sandbox"}
    assert 119 < epoch(twin["endAt"]) - epoch(twin["startedAt"]) < 150
    assert twin["lifecycle"] == {"onTimeout": "pause", "autoResume": False}
    assert twin["network"]["allowPublicTraffic"] is False

    pair.near.api.delete(f"/sandboxes/{sandbox_id}").expect(204)
    assert pair.listed() == []


def test_the_guest_lets_in_nobody_without_its_token(pair):
    sandbox_id, envd = pair.create()
    door = envd.with_headers({"E2b-Sandbox-Port": DOOR_PORT})
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Hutch-Door-Accept": "a" * 28}
    for token in (None, "0" * 64, pair.twin(sandbox_id)["metadata"]["hutch-owner"]):
        assert door.get("/", headers=upgrade | {"Hutch-Door-Token": token}).status == 403
    assert "Permission denied" in output(envd, "ls /var/lib/hutch-guest 2>&1; true")
    assert "HUTCH_DOOR" not in output(envd, "env")


def test_a_template_is_the_services_own_with_its_defaults(pair):
    steps = Template().from_base_image().set_envs({"FROM": "template", "BOTH": "template"})
    steps = steps.set_workdir("/home/user/app").set_user("root")
    Template.build(steps, "theirs", cpu_count=1, memory_mb=512, **sdk_options(pair.far))
    sandbox = create_on(pair.near, template="theirs", metadata=PROFILE, envs={"BOTH": "request"})
    pair.near.restart()

    said = sh(sandbox, "echo $(whoami) $PWD $FROM $BOTH $E2B_SANDBOX_ID")
    assert said == f"root /home/user/app template request {sandbox.sandbox_id}"
    assert (sandbox.get_info().cpu_count, sandbox.get_info().memory_mb) == (1, 512)
    unknown = try_create(pair.near.api, metadata=PROFILE, templateID="unknown")
    assert "template 'unknown' not found" in refusal(unknown, 404)
    sized = try_create(pair.near.api, metadata=PROFILE | {"hutch.disk_mb": "100"})
    assert "hutch.disk_mb" in refusal(sized, 400)


def test_its_size_there_is_not_charged_here(pair, make_server):
    near = make_server(start=False, admission={"tenant_memory_mb": 100, "tenant_sandboxes": 2})
    Pair(near, pair.far).aim()
    near.start()
    sandbox_id, _ = create(near.api, metadata=PROFILE)
    assert near.api.get(f"/sandboxes/{sandbox_id}").json()["memoryMB"] > 100
    pause(near.api, sandbox_id, "filesystem")
    resume(near.api, sandbox_id)
    near.restart()
    create(near.api, metadata=PROFILE)
    assert "tenant_sandboxes" in refusal(try_create(near.api, metadata=PROFILE), 429)


def test_code_runs_in_the_services_interpreter_template(pair):
    build_interpreter(pair.far)
    sandbox = CodeSandbox.create(metadata=PROFILE, **sdk_options(pair.near))
    assert sandbox.run_code("6 * 7").text == "42"


def test_another_architecture_is_named_and_leaves_nothing(pair):
    source_id, source = create(pair.far.api)
    output(source, "printf '#!/bin/sh\\necho s390x\\n' | sudo tee /usr/bin/uname")
    foreign = snapshot(pair.far.api, source_id)
    said = refusal(try_create(pair.near.api, metadata=PROFILE, templateID=foreign), 400)
    assert "architecture is s390x" in said and platform.machine() in said
    assert listed_ids(pair.far.api) == [source_id]


@pytest.mark.parametrize("kind", ["full", "filesystem"])
def test_a_pause_is_forwarded_and_outlasts_a_restart(pair, kind):
    sandbox_id, envd = pair.create()
    pid = output(envd, "echo kept > file; sleep 600 >/dev/null 2>&1 & echo $!")
    pause(pair.near.api, sandbox_id, kind)
    pair.near.restart()
    assert state_of(pair.near.api, sandbox_id) == pair.twin(sandbox_id)["pauseMode"] == kind

    resume(pair.near.api, sandbox_id)
    assert output(envd, "cat file") == "kept"
    assert output(envd, "pgrep -x sleep; true") == (pid if kind == "full" else "")


@pytest.mark.parametrize("kind", ["full", "filesystem"])
def test_a_start_pauses_again_what_is_paused_here_and_runs_there(pair, kind):
    sandbox_id, _ = pair.create()
    pause(pair.near.api, sandbox_id, kind)
    resume(pair.far.api, pair.twin_id(sandbox_id))
    pair.near.restart()
    assert (
        state_of(pair.near.api, sandbox_id)
        == state_of(pair.far.api, pair.twin_id(sandbox_id))
        == kind
    )


def test_a_workspace_that_was_paused_there_comes_back_with_its_files(pair):
    agent = Agent(pair.near.api, {"key": "far", "profile": "e2b"})
    agent.sh("echo kept > /workspace/data/file")
    pause(pair.far.api, pair.listed()[0]["sandboxID"])
    pair.near.restart()
    assert agent.sh("cat /workspace/data/file") == "kept"
    assert [each["path"] for each in agent.artifacts()] == ["/file"]


# Connections


@pytest.mark.concurrent
def test_many_transfers_at_once_arrive_whole_and_leak_nothing(pair):
    sandbox_id, envd = pair.create()
    level = idle_footprint(pair.near)

    def round_trip(size):
        data, query = os.urandom(size), {"path": f"file-{size}"}
        envd.post("/files", query=query, headers=OCTET_STREAM, body=data).expect(200)
        return envd.get("/files", query=query).body == data

    sizes = [0, 1, 125, 126, 65535, 65536, 3 * MIB + 1, 8 * MIB]
    assert all(at_once([lambda size=size: round_trip(size) for size in sizes]))
    with envd.stream("/filesystem.Filesystem/WatchDir", {"path": "/tmp"}) as watch:
        next(watch)
    refused = envd.post("/files", query={"path": "/tmp"}, headers=OCTET_STREAM, body=bytes(4 * MIB))
    refusal(refused, 400)

    twin = pair.twin(sandbox_id)
    theirs = pair.far.api.inside(twin["sandboxID"], twin["envdAccessToken"])
    wait_for(lambda: output(theirs, "pgrep -cx hutch-door") == "1", "the relays to end")
    wait_for_footprint(pair.near, level)


@pytest.mark.parametrize("victim", ["hutch-door", "hutch-guest"])
def test_a_guest_that_is_killed_is_started_again_with_the_files(pair, victim):
    sandbox_id, envd = pair.create()
    output(envd, "echo kept > file; sleep 600 >/dev/null 2>&1 &")
    theirs = behind_our_back(pair, sandbox_id)
    ours = {"hutch-door": "$door", "hutch-guest": "$(pgrep -x hutch-guest -P $door)"}[victim]
    output(theirs, f"door=$(pgrep -ox hutch-door); kill {ours}")
    wait_for(lambda: output(theirs, "pgrep -x 'hutch-door|sleep'; true") == "", "all to end")

    assert at_once([lambda: output(envd, "cat file")] * 3) == ["kept"] * 3
    wait_for(lambda: "started again" in str(log_of(pair.near.api, sandbox_id)), "the log")
    assert str(log_of(pair.near.api, sandbox_id)).count("started again") == 1


@pytest.mark.concurrent
def test_a_kill_does_not_wait_for_a_guest_that_is_slow_to_start_again(pair):
    sandbox_id, envd = pair.create()
    theirs = behind_our_back(pair, sandbox_id)
    output(theirs, "printf '#!/bin/sh\\nexec sleep 600\\n' > /usr/bin/uname")
    kill_door(theirs)
    with ThreadPoolExecutor() as threads:
        requests = [threads.submit(failure_in, envd) for _ in range(3)]
        wait_for(lambda: output(theirs, "pgrep -x sleep; true"), "a start to be under way")
        pair.near.api.delete(f"/sandboxes/{sandbox_id}").expect(204)
        # Had the kill waited, they would have been told that the start timed out.
        assert [each.result().status for each in requests] == [502] * 3


def test_a_guest_that_fails_to_start_is_not_tried_for_each_request(pair):
    sandbox_id, envd = pair.create()
    theirs = behind_our_back(pair, sandbox_id)
    output(theirs, "printf '#!/bin/sh\\necho >> /tries; echo s390x\\n' > /usr/bin/uname")
    kill_door(theirs)
    for reply in at_once([lambda: failure_in(envd)] * 4):
        assert "architecture is s390x" in reply.json()["message"]
    assert output(theirs, "wc -l < /tries") == "1"


OTHER_LISTENER = rf"""
    import re, socket
    caller, _ = socket.create_server(("", {DOOR_PORT}), backlog=1).accept()
    head = b""
    while b"\r\n\r\n" not in head:
        head += caller.recv(4096)
    caller.sendall(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
    print(re.search(r"(?i)door-token: (\w+)", head.decode())[1], len(caller.recv(4096)))
"""


def test_another_listener_on_a_dead_doors_port_gets_no_request_and_a_stale_token(pair):
    sandbox_id, envd = pair.create()
    kill_door(behind_our_back(pair, sandbox_id))
    user = behind_our_back(pair, sandbox_id, "user")
    _, listener = start(user, python_command(OTHER_LISTENER))
    listening = f"grep -c ':{int(DOOR_PORT):X} 0*:0000 0A' /proc/net/tcp; true"
    wait_for(lambda: output(user, listening) == "1", "it to listen")
    assert "other than its guest" in failure_in(envd).expect(503)["message"]
    token, bytes_sent = collect(listener)["stdout"].decode().split()
    assert (len(token), bytes_sent) == (64, "0")

    assert output(envd, "echo back") == "back"
    door = envd.with_headers({"E2b-Sandbox-Port": DOOR_PORT, "Hutch-Door-Token": token})
    assert door.get("/", headers={"Hutch-Door-Accept": "a" * 28}).status == 403


def test_a_tenants_connections_are_capped_and_end_with_their_requests(pair, make_server):
    near = make_server(start=False)
    near.launcher = ["prlimit", f"--nofile={4 * 2 * 64}"]
    Pair(near, pair.far).aim()
    sandbox_id, envd = create(near.start().api, metadata=PROFILE)
    theirs = behind_our_back(pair, sandbox_id)
    level = idle_footprint(near)
    output(theirs, "kill -STOP $(pgrep -ox hutch-door)")
    unanswered = f"grep -c '^[^:]*: [0-9A-F]*:{int(DOOR_PORT):X} [0-9A-F:]* 01' /proc/net/tcp; true"
    wait_for(lambda: output(theirs, unanswered) == "0", "earlier connections to end")

    clients = [envd.socket() for _ in range(4)]
    for client in clients:
        client.sendall(envd.head("GET", "/files?path=/etc/passwd"))
    wait_for(lambda: output(theirs, unanswered) == "4", "all to be waiting")
    assert "connections to remote sandboxes" in failure_in(envd).expect(429)["message"]
    for client in clients:
        client.close()
    wait_for_footprint(near, level)
    output(theirs, "kill -CONT $(pgrep -ox hutch-door)")
    assert output(envd, "echo here") == "here"


# What happens there without our asking


@pytest.mark.concurrent
def test_renewals_keep_it_running_and_notice_a_pause_and_a_kill(pair):
    restart_with(pair, timeout_s=SHORT_TIMEOUT_S)
    near, far = pair.near.api, pair.far.api
    kept, paused, killed, paused_and_killed = (pair.create()[0] for _ in range(4))
    first_end = epoch(pair.twin(kept)["endAt"])
    pause(near, paused_and_killed)
    pause(far, pair.twin_id(paused))
    for sandbox_id in (killed, paused_and_killed):
        far.delete(f"/sandboxes/{pair.twin_id(sandbox_id)}").expect(204)

    wait_for_state(near, paused, "full")
    wait_for(lambda: {*listed_ids(near)} == {kept, paused}, "the two to end")
    assert reasons_for_ending(near).items() >= {killed: "gone", paused_and_killed: "gone"}.items()
    wait_for_renewal(pair, kept)
    wait_for(lambda: time.time() > first_end, "its first timeout to pass")
    assert state_of(near, kept) == pair.twin(kept)["state"] == "running"
    assert pair.twin(paused)["state"] == "paused"
    assert "was found paused by the remote service" in log_of(near, paused)


@pytest.mark.parametrize("kind", ["full", "filesystem"])
def test_a_request_finds_it_paused_and_only_a_resume_resumes_it(pair, kind):
    sandbox_id, envd = pair.create()
    output(envd, "echo kept > file")
    pause(pair.far.api, pair.twin_id(sandbox_id), kind)
    assert refusal(failure_in(envd), 502) == "The sandbox was not found"
    assert state_of(pair.near.api, sandbox_id) == pair.twin(sandbox_id)["pauseMode"] == kind

    resume(pair.near.api, sandbox_id)
    assert output(envd, "cat file") == "kept"


def test_one_found_paused_is_still_killed_at_its_deadline(pair):
    sandbox_id, envd = pair.create()
    pause(pair.far.api, pair.twin_id(sandbox_id))
    pair.near.api.post(f"/sandboxes/{sandbox_id}/timeout", {"timeout": 1}).expect(204)
    failure_in(envd)
    wait_for(lambda: not pair.listed(), "it to be removed there")
    assert reasons_for_ending(pair.near.api)[sandbox_id] == "expired"


def test_a_kill_there_cuts_a_running_command_and_ends_it_with_a_reason(pair):
    sandbox_id, envd = pair.create()
    _, stream = start(envd, "sleep 600")
    pair.far.api.delete(f"/sandboxes/{pair.twin_id(sandbox_id)}").expect(204)
    with pytest.raises(ConnectionError):
        collect(stream)
    wait_for(lambda: reasons_for_ending(pair.near.api).get(sandbox_id) == "gone", "its end")
    assert "no longer has it" in log_of(pair.near.api, sandbox_id)[-1]


def test_after_an_outage_of_ours_each_is_found_as_it_is_across_pages(pair):
    near, far = pair.near.api, pair.far.api
    (running, envd), (timed_out, its_envd), (killed, _) = (pair.create() for _ in range(3))
    pid = output(its_envd, "sleep 600 >/dev/null 2>&1 & echo $!")
    owner = pair.twin(running)["metadata"]["hutch-owner"]
    pair.near.kill()

    far.post(f"/sandboxes/{pair.twin_id(timed_out)}/timeout", {"timeout": 1}).expect(204)
    far.delete(f"/sandboxes/{pair.twin_id(killed)}").expect(204)
    tags = [{"hutch-owner": owner, "hutch-sandbox": f"orphan{i}"} for i in range(105)]
    orphans = [create(far, metadata=each)[0] for each in tags]
    pause(far, orphans[0])
    strangers = [{}, {"hutch-owner": "another", "hutch-sandbox": running + "x"}]
    spared = {create(far, metadata=each)[0] for each in strangers}
    spared |= {pair.twin_id(running), pair.twin_id(timed_out)}
    wait_for_state(far, pair.twin_id(timed_out), "full")

    pair.near.start()
    assert (state_of(near, running), state_of(near, timed_out)) == ("running", "full")
    assert reasons_for_ending(near)[killed] == "gone"
    wait_for(lambda: len(pair.listed()) <= len(spared), "the orphans to be removed")
    assert {*listed_ids(far)} == spared
    assert pair.twin(timed_out)["state"] == "paused"
    assert output(envd, "echo here") == "here"
    resume(near, timed_out)
    assert output(its_envd, "pgrep -x sleep") == pid


def test_an_outage_of_the_service_ends_nothing_and_a_kill_is_made_good_later(pair):
    near = pair.near
    (kept, envd), (killed, _) = pair.create(), pair.create()
    output(envd, "echo kept > file")
    _, stream = start(envd, "sleep 600")
    pair.far.kill()

    assert stream.finish() == "unavailable"
    assert "cannot be reached" in failure_in(envd).expect(503)["message"]
    assert "e2b" not in profiles(near.api)
    assert "will be removed there" in refusal(near.api.delete(f"/sandboxes/{killed}"), 503)
    restart_with(pair, timeout_s=SHORT_TIMEOUT_S)
    assert output(create(near.api)[1], "echo native") == "native"
    assert state_of(near.api, kept) == "running"

    pair.far.start()
    wait_for(lambda: "e2b" in profiles(near.api), "the profile to work")
    wait_for(lambda: len(pair.listed()) == 1, "the kill to be made good")
    assert output(envd, "cat file; pgrep -cx sleep") == "kept\n1"


def test_a_404_from_something_that_is_not_the_api_ends_nothing(pair):
    sandbox_id, envd = pair.create()
    pause(pair.far.api, pair.twin_id(sandbox_id))
    restart_with(pair, api_url=pair.far.url + "/elsewhere")
    assert pair.far.api.get("/elsewhere/sandboxes/x").status == 404
    assert failure_in(envd).status == 503
    assert listed_ids(pair.near.api) == [sandbox_id]
