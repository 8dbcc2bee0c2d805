"""The operator lists, blocks and erases tenants."""

import time
from functools import partial

import pytest
from helpers import (
    PROCESS,
    at_once,
    create,
    epoch,
    host_pids,
    is_running,
    listed_ids,
    listed_snapshots,
    log_of,
    new_key,
    output,
    pause,
    reasons_for_ending,
    refusal,
    resume,
    snapshot,
    state_of,
    stored_bytes,
    tenant,
    try_create,
    wait_until_removed,
)
from waiting import wait_for


def tenants(server):
    return {item.pop("name"): item for item in server.operator.get("/v1/tenants").expect(200)}


def test_tenants_are_listed_with_what_they_hold(server):
    api = tenant(server, "counted")
    new_key(server, "second", tenant="counted")
    ids = [create(api)[0] for _ in range(4)]
    snapshot(api, ids[0])
    pause(api, ids[1], "filesystem")
    api.delete(f"/sandboxes/{ids[2]}").expect(204)

    listed = tenants(server)["counted"]
    assert epoch(listed.pop("created_at")) == pytest.approx(time.time(), abs=60)
    assert listed == {"blocked": False, "keys": 2, "sandboxes": 3, "snapshots": 1}
    server.operator.delete("/v1/tenants/counted").expect(204)


def test_a_blocked_tenant_can_do_nothing_and_loses_nothing(own):
    api = tenant(own, "suspect")
    sandbox_id, envd = create(api, autoPause=True, autoResume={"enabled": True})
    sleeper = output(envd, "sleep 600 > /dev/null 2>&1 & echo $!")
    _, bystander = create(own.api)

    def check_blocked():
        assert tenants(own)["suspect"]["blocked"]
        for reply in (try_create(api), api.get("/v2/sandboxes")):
            assert "blocked" in refusal(reply, 403)
        assert envd.post(PROCESS + "List", {}).status == 403
        assert not is_running(envd)
        assert output(bystander, "echo unharmed") == "unharmed"

    own.operator.post("/v1/tenants/suspect/block").expect(204)
    check_blocked()
    own.kill()
    own.start()
    check_blocked()

    own.operator.post("/v1/tenants/suspect/unblock").expect(204)
    assert state_of(api, sandbox_id) == "full"
    resume(api, sandbox_id)
    assert output(envd, "pgrep sleep") == sleeper


def test_retention_does_not_run_out_while_a_tenant_is_blocked(server, api):
    blocked = tenant(server, "absent")
    held, _ = create(blocked, pausedRetentionSeconds=1)
    server.operator.post("/v1/tenants/absent/block").expect(204)
    control, _ = create(api, pausedRetentionSeconds=1)
    pause(api, control)
    wait_until_removed(server, control)
    assert tenants(server)["absent"]["sandboxes"] == 1

    server.operator.post("/v1/tenants/absent/unblock").expect(204)
    wait_for(lambda: reasons_for_ending(blocked) == {held: "expired"}, "the retention to run out")


def test_nothing_is_left_of_an_erased_tenant(own):
    api = tenant(own, "forget-me")
    keyed = api.with_headers({"Idempotency-Key": "private-attempt"})
    ids = [create(client, metadata={"a": "private-note"})[0] for client in (keyed, api, api, api)]
    snapshot(api, ids[0], name="private-name")
    pause(api, ids[1])
    pause(api, ids[2], "filesystem")
    api.delete(f"/sandboxes/{ids[3]}").expect(204)
    log_of(api, ids[0])  # Reading one log stores every line that was waiting.
    pair = own.operator.post("/v1/pairs", {"name": "signer", "tenant": "forget-me"}).expect(201)
    bystander_id, bystander = create(own.api)
    words = [*ids, "forget-me", "private-attempt", "private-note", "private-name"]
    words.append(pair["access_key"])

    def remembered():
        stored = stored_bytes(own)
        return [word for word in words if word.encode() in stored]

    assert remembered() == words
    own.operator.delete("/v1/tenants/forget-me").expect(204)
    assert remembered() == []
    refusal(api.get("/v2/sandboxes"), 401)
    for sandbox_id in ids:
        wait_until_removed(own, sandbox_id)
    wait_for(lambda: own.disks() == {bystander_id}, "the snapshot's disk to go")
    assert output(bystander, "echo unharmed") == "unharmed"

    namesake = tenant(own, "forget-me")
    assert not (listed_ids(namesake) or listed_snapshots(namesake) or reasons_for_ending(namesake))


@pytest.mark.parametrize(
    ("method", "action"), [("POST", "/block"), ("POST", "/unblock"), ("DELETE", "")]
)
def test_an_unknown_tenant_and_the_operators_own_are_refused(server, method, action):
    assert "nobody" in refusal(server.operator.request(method, f"/v1/tenants/nobody{action}"), 404)
    assert "own" in refusal(server.operator.request(method, f"/v1/tenants/default{action}"), 400)


@pytest.mark.concurrent
@pytest.mark.parametrize("erase", [False, True], ids=["block", "erasure"])
def test_nothing_slips_past_a_block_or_an_erasure(own, erase):
    api = tenant(own, "busy")
    source, _ = create(api)
    made = []

    def until_refused(path, body):
        while (reply := api.post(path, body)).status == 201:
            made.append(reply)
        assert reply.status in (401, 403, 404, 409), reply

    def intervene():
        wait_for(lambda: len(made) >= 6, "some work")
        route = ("DELETE", "/v1/tenants/busy") if erase else ("POST", "/v1/tenants/busy/block")
        own.operator.request(*route).expect(204)

    work = [("/v2/sandboxes", {"templateID": "base"})] * 2
    work += [(f"/sandboxes/{source}/{action}", {}) for action in ("fork", "snapshots")]
    at_once([intervene, *(partial(until_refused, *job) for job in work)])

    if erase:
        wait_for(lambda: not own.disks() | own.records(), "every disk to go")
        assert not host_pids(source)
    else:
        own.operator.post("/v1/tenants/busy/unblock").expect(204)
        assert listed_ids(api, state="running") == []
        assert source in listed_ids(api, state="paused")
