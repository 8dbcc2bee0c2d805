"""Pauses, resumes, copies, kills and deadlines that race. None may leave anything behind."""

import random
import time
from contextlib import suppress
from functools import partial
from http.client import IncompleteRead

import pytest
from helpers import (
    FILESYSTEM,
    at_once,
    create,
    each_pause,
    epoch,
    listed_ids,
    listed_snapshots,
    output,
    pause,
    reasons_for_ending,
    snapshot,
    state_of,
    tenant,
    try_create,
)
from waiting import wait_for

pytestmark = pytest.mark.concurrent

# An action, its body, and what it may answer while the sandbox exists.
CHANGES = [
    ("pause", {}, {204, 409}),
    ("pause", {"memory": False}, {204, 409}),
    ("connect", {}, {200, 201}),
    ("connect", {"memory": False}, {200, 201}),
    ("fork", {}, {201, 409}),
    ("fork", {"count": 2}, {201, 409}),
    ("snapshots", {}, {201}),
]


@pytest.fixture
def api(victim):
    yield tenant(victim.server, "racer")
    victim.server.operator.delete("/v1/tenants/racer").expect(204)
    server = victim.server
    wait_for(lambda: server.disks() | server.records() == {victim.id}, "all that it made to go")


def create_noted(api, **fields):
    sandbox_id, envd = create(api, **fields)
    output(envd, "echo kept > note")
    return sandbox_id, envd


def check_all_are_whole(api):
    """Every sandbox and snapshot that is listed must work, and have the note."""
    for template in listed_snapshots(api):
        create(api, templateID=template)
    for sandbox_id in listed_ids(api):
        token = api.post(f"/sandboxes/{sandbox_id}/connect", {}).json()["envdAccessToken"]
        assert api.inside(sandbox_id, token).get("/files?path=note").body == b"kept\n"


def statuses(jobs):
    return sorted(reply.status for reply in at_once(jobs))


@each_pause
def test_exactly_one_of_many_pauses_and_of_many_resumes_succeeds(api, kind):
    sandbox_id, _ = create_noted(api)
    pauses = [partial(api.post, f"/sandboxes/{sandbox_id}/pause", {"memory": kind == "full"})] * 6
    resumes = [partial(api.post, f"/sandboxes/{sandbox_id}/connect", {})] * 6
    for _ in range(3):
        assert statuses(pauses) == [204] + [409] * 5
        assert statuses(resumes) == [200] * 5 + [201]
    check_all_are_whole(api)


def test_all_the_requests_that_wake_a_sandbox_together_are_served(api):
    sandbox_id, envd = create_noted(api, autoPause=True, autoResume={"enabled": True})
    for _ in range(3):
        pause(api, sandbox_id)
        assert at_once([partial(output, envd, "cat note")] * 8) == ["kept"] * 8


def test_changes_in_any_order_keep_a_sandbox_and_its_copies_whole(api):
    sandbox_id, _ = create_noted(api)

    def change(seed):
        for action, body, allowed in random.Random(seed).sample(CHANGES, len(CHANGES)):
            reply = api.post(f"/sandboxes/{sandbox_id}/{action}", body)
            assert reply.status in allowed and b'"error"' not in reply.body, (action, reply)

    at_once([partial(change, seed) for seed in range(4)])
    check_all_are_whole(api)


def test_a_kill_wins_against_every_other_change(api):
    def change(sandbox_id, action, body, allowed):
        reply = api.post(f"/sandboxes/{sandbox_id}/{action}", body)
        assert reply.status in allowed | {404}, (action, reply)

    def kill(sandbox_id, delay_s):
        time.sleep(delay_s)
        api.delete(f"/sandboxes/{sandbox_id}").expect(204)

    for delay_s in (0, 0.002, 0.01, 0.05):
        sandbox_id, _ = create_noted(api)
        changes = [partial(change, sandbox_id, *row) for row in CHANGES]
        at_once([*changes, partial(kill, sandbox_id, delay_s)])
        assert sandbox_id not in listed_ids(api)
    check_all_are_whole(api)


@each_pause
def test_requests_that_a_pause_overtakes_end_as_not_found(api, kind):
    sandbox_id, envd = create(api)

    def until_paused():
        with suppress(ConnectionError, IncompleteRead):
            while (reply := envd.post(FILESYSTEM + "ListDir", {"path": "/etc"})).status == 200:
                continue
            assert reply.status == 502, reply

    def pause_soon():
        output(envd, "sleep 0.02")
        pause(api, sandbox_id, kind)

    for _ in range(4):
        at_once([pause_soon, *[until_paused] * 4])
        api.post(f"/sandboxes/{sandbox_id}/connect", {}).expect(201)


def around_the_deadline(api, action, body, **fields):
    """Sends a request to each of several sandboxes close to its deadline. Returns the statuses."""

    def race(offset_s):
        sandbox_id, _ = create(api, timeout=2, **fields)
        detail = api.get(f"/sandboxes/{sandbox_id}").expect(200)
        time.sleep(max(0, epoch(detail["endAt"]) + offset_s - time.time()))
        return sandbox_id, api.post(f"/sandboxes/{sandbox_id}/{action}", body).status

    return dict(at_once([partial(race, step / 250) for step in range(-6, 4)]))


def test_a_pause_that_races_the_deadline_either_holds_or_is_refused(api):
    results = around_the_deadline(api, "pause", {})
    held = {sandbox_id for sandbox_id, status in results.items() if status == 204}
    refused = {sandbox_id for sandbox_id, status in results.items() if status == 404}
    assert held | refused == results.keys()
    assert set(listed_ids(api, state="paused")) == held
    wait_for(lambda: reasons_for_ending(api).keys() == refused, "the others to have ended")


def test_a_connect_that_races_an_auto_pause_leaves_the_sandbox_running(api):
    for sandbox_id, status in around_the_deadline(api, "connect", {}, autoPause=True).items():
        assert status in (200, 201)
        assert state_of(api, sandbox_id) == "running"


def test_snapshots_that_race_for_one_name_leave_one(api):
    ids = [create_noted(api)[0] for _ in range(4)]
    at_once([partial(snapshot, api, sandbox_id, name="app") for sandbox_id in ids])
    assert listed_snapshots(api) == ["app:default"]


def test_a_create_that_races_the_deletion_of_its_snapshot_is_whole_or_not_found(api):
    sandbox_id, _ = create_noted(api)
    for _ in range(12):
        saved = snapshot(api, sandbox_id)
        creates = [partial(try_create, api, templateID=saved)] * 3
        deletion, *replies = at_once([partial(api.delete, f"/templates/{saved}"), *creates])
        deletion.expect(204)
        assert all(reply.status in (201, 404) for reply in replies), replies
    check_all_are_whole(api)
