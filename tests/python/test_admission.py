"""Caps on what one tenant (429) and all of them (503) may have at once."""

from functools import partial

import pytest
from e2b import RateLimitException, Sandbox
from helpers import (
    at_once,
    create,
    create_on,
    listed_ids,
    output,
    pause,
    refusal,
    resume,
    snapshot,
    state_of,
    tenant,
    try_create,
)

DEFAULTS = {"memory_mb": 100, "disk_mb": 100}

# Each has room for two sandboxes of the default size.
CAPS_ON_RUNNING = [
    ("tenant_sandboxes", 2, 429),
    ("tenant_memory_mb", 250, 429),
    ("sandboxes", 2, 503),
    ("memory_mb", 250, 503),
]
CAPS_ON_DISKS = [("tenant_disks", 2), ("tenant_disk_mb", 250)]


def check_refusal(reply, status, cap):
    assert f"admission.{cap}" in refusal(reply, status)
    assert int(reply.headers["Retry-After"]) > 0


def check_fork_refused(api, sandbox_id, status, cap):
    (result,) = api.post(f"/sandboxes/{sandbox_id}/fork", {}).expect(201)
    assert result["error"]["code"] == status
    assert f"admission.{cap}" in result["error"]["message"]


@pytest.mark.parametrize(("cap", "value", "status"), CAPS_ON_RUNNING)
def test_what_has_processes_counts_and_what_has_only_files_does_not(
    make_server, cap, value, status
):
    server = make_server(defaults=DEFAULTS, admission={cap: value})
    api, other = server.api, tenant(server, "other")
    stopped, envd = create(api)
    pause(api, stopped, "filesystem")
    (frozen, _), (running, _) = create(api), create(api)
    pause(api, frozen)

    def check_full():
        check_refusal(try_create(api), status, cap)
        check_refusal(api.post(f"/v2/sandboxes/{stopped}/connect", {}), status, cap)
        check_fork_refused(api, running, status, cap)
        assert state_of(api, stopped) == "filesystem"

    check_full()
    server.kill()
    server.start()
    check_full()
    assert try_create(other).status == (201 if status == 429 else 503)

    resume(api, frozen, memory=False)
    api.delete(f"/sandboxes/{frozen}").expect(204)
    resume(api, stopped)
    assert output(envd, "echo up") == "up"
    check_refusal(try_create(api), status, cap)


@pytest.mark.parametrize(("cap", "value"), CAPS_ON_DISKS)
def test_paused_sandboxes_and_snapshots_count_as_disks(make_server, cap, value):
    server = make_server(defaults=DEFAULTS, admission={cap: value})
    api = server.api
    sandbox_id, _ = create(api)
    saved = snapshot(api, sandbox_id)
    check_fork_refused(api, sandbox_id, 429, cap)
    pause(api, sandbox_id, "filesystem")

    def check_full():
        check_refusal(try_create(api), 429, cap)
        check_refusal(api.post(f"/sandboxes/{sandbox_id}/snapshots", {}), 429, cap)

    check_full()
    server.restart()
    check_full()
    create(tenant(server, "other"))
    resume(api, sandbox_id)
    api.delete(f"/templates/{saved}").expect(204)
    create(api)
    check_full()


def test_a_host_that_is_short_of_memory_starts_nothing_more(own):
    (stopped, _), (frozen, envd) = create(own.api), create(own.api)
    pause(own.api, stopped, "filesystem")
    pause(own.api, frozen)
    own.settings["admission"] = {"free_memory_mb": 2**30}
    own.restart()
    check_refusal(try_create(own.api), 503, "free_memory_mb")
    check_refusal(own.api.post(f"/v2/sandboxes/{stopped}/connect", {}), 503, "free_memory_mb")
    resume(own.api, frozen)
    assert output(envd, "echo up") == "up"


def test_a_lowered_cap_ends_nothing_and_admits_nothing_until_it_is_met(own):
    ids = [create(own.api)[0] for _ in range(3)]
    own.settings["admission"] = {"tenant_sandboxes": 2}
    own.restart()
    assert listed_ids(own.api, state="running", order="asc") == ids
    for sandbox_id in ids[:2]:
        check_refusal(try_create(own.api), 429, "tenant_sandboxes")
        own.api.delete(f"/sandboxes/{sandbox_id}").expect(204)
    create(own.api)


def test_a_fork_makes_as_many_copies_as_fit(make_server):
    server = make_server(admission={"tenant_sandboxes": 3})
    results = create_on(server).fork(count=3)
    assert [type(result) for result in results] == [Sandbox, Sandbox, RateLimitException]


@pytest.mark.concurrent
def test_resumes_and_creates_that_race_do_not_pass_the_cap(make_server):
    server = make_server(admission={"tenant_sandboxes": 3})
    jobs = [partial(try_create, server.api)] * 4
    for _ in range(5):
        sandbox_id, _ = create(server.api)
        pause(server.api, sandbox_id, "filesystem")
        jobs.append(partial(server.api.post, f"/v2/sandboxes/{sandbox_id}/connect", {}))
    assert sorted(reply.status for reply in at_once(jobs)) == [201] * 3 + [429] * 6
    assert len(listed_ids(server.api, state="running")) == 3
