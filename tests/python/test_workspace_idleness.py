"""What becomes of a workspace's sandbox when it is idle or expires, and what keeps it."""

import pytest
from helpers import listed_ids, log_of, pause, reasons_for_ending, state_of, wait_for_state
from mcp_calls import Agent
from waiting import wait_for
from workspace_fixtures import (
    cids,
    history,
    inside,
    kept,
    outlast_idleness,
    until,
    write_through_a_mapping,
)

pytest_plugins = ["workspace_fixtures"]


def wait_until_ended(agent, sandbox_id):
    return wait_for(lambda: reasons_for_ending(agent.client).get(sandbox_id), "the sandbox to end")


def wait_until_reprieved(agent, sandbox_id):
    def reprieved():
        return any("could not be stored" in line for line in log_of(agent.client, sandbox_id))

    wait_for(reprieved, "the last sync to fail")


def test_every_write_outlasts_stops_and_pauses(hasty):
    hasty.sh("true")
    sandbox_id = hasty.sandbox()["sandboxId"]
    for n, kind in enumerate(["idle", "full", "filesystem", "idle", "full"]):
        hasty.sh(f"printf {n} | tee -a ~/outside >> inside")
        if kind == "idle":
            wait_for_state(hasty.client, sandbox_id, "filesystem")
        else:
            pause(hasty.client, sandbox_id, kind)
    assert hasty.sh("cat ~/outside inside") == "01234" * 2
    assert hasty.sandbox()["sandboxId"] == sandbox_id
    assert kept(hasty) == cids({"/inside": b"01234"})


def test_an_idle_throwaway_is_synced_and_deleted_and_its_files_come_back(hasty):
    agent = hasty.with_query(persistent="false")
    process = agent.ok("sandbox_run", code="exec sleep 600", background=True)
    sandbox_id = agent.sandbox()["sandboxId"]
    inside(agent, sandbox_id)(f"printf late > file; touch ~/outside; kill {process['pid']}")
    assert "idle" in wait_until_ended(agent, sandbox_id)
    assert kept(agent) == cids({"/file": b"late"})
    assert agent.sh("cat file; test ! -e ~/outside") == "late"
    assert history(agent) == set()


@pytest.mark.concurrent
def test_work_of_any_kind_is_not_idleness(hasty):
    background, detached = hasty.with_query(key="background"), hasty.with_query(key="detached")
    background.ok("sandbox_run", code=until("[ -e stop ]"), background=True)
    detached.sh(f"nohup sh -c '{until('[ -e stop ]')}' >/dev/null 2>&1 &")
    busy = listed_ids(hasty.client)

    assert hasty.sh("sleep 2.5; echo uninterrupted") == "uninterrupted"
    outlast_idleness(hasty)
    for sandbox_id in busy:
        assert state_of(hasty.client, sandbox_id) == "running"
        inside(hasty, sandbox_id)("touch stop")
    for sandbox_id in busy:
        wait_for_state(hasty.client, sandbox_id, "filesystem")


def test_background_work_keeps_a_sandbox_only_up_to_the_cap(make_server):
    agent = Agent(make_server(mcp={"idle_s": 1, "background_s": 2}).api)
    process = agent.ok("sandbox_run", code="echo up; sleep 600", background=True)
    wait_for_state(agent.client, agent.sandbox()["sandboxId"], "filesystem")
    (listed,) = agent.ok("process_list")["processes"]
    assert (listed["status"], "stopped" in listed["note"]) == ("exited", True)
    logs = agent.ok("process_logs", id=process["id"])
    assert (logs["status"], logs["exitCode"], logs["output"]) == ("exited", None, "up\n")


@pytest.mark.parametrize("end", ["expiry", "kill"])
def test_the_last_sync_finds_writes_through_a_mapping(agent, end):
    sandbox_id = agent.ok("sandbox_create", lifetime_s=600)["sandboxId"]
    write_through_a_mapping(agent)
    if end == "expiry":
        agent.client.post(f"/sandboxes/{sandbox_id}/timeout", {"timeout": 1}).expect(204)
    else:
        agent.ok("sandbox_kill")
    wait_until_ended(agent, sandbox_id)
    assert kept(agent) == cids({"/mapped": b"later"})


def test_a_throwaway_whose_files_do_not_fit_the_quota_is_kept_until_they_do(hasty):
    agent = hasty.with_query(persistent="false")
    agent.sh("head -c 2000000 /dev/urandom > first")
    result = agent.call("sandbox_run", code="head -c 2000000 /dev/urandom > second; echo a > small")
    assert result["success"]
    assert all(word in result["warning"] for word in ("second", "quota", "--purge"))
    assert kept(agent).keys() == {"/first", "/small"}

    (sandbox_id,) = listed_ids(agent.client)
    wait_until_reprieved(agent, sandbox_id)
    assert state_of(agent.client, sandbox_id) == "running"
    agent.client.delete("/v1/artifacts", query={"path": "first", "purge": "true"}).expect(204)
    wait_until_ended(agent, sandbox_id)
    assert kept(agent).keys() == {"/second", "/small"}


def test_a_sandbox_with_too_large_a_file_outlives_its_deadline(hasty):
    sandbox_id = hasty.ok("sandbox_create", lifetime_s=600)["sandboxId"]
    warning = hasty.call("sandbox_run", code="truncate -s 3M huge; echo a > small")["warning"]
    assert all(word in warning for word in ("huge", "artifacts.file_mb"))
    assert kept(hasty).keys() == {"/small"}

    hasty.client.post(f"/sandboxes/{sandbox_id}/timeout", {"timeout": 1}).expect(204)
    wait_until_reprieved(hasty, sandbox_id)
    assert hasty.call("sandbox_run", code="stat -c%s huge")["output"] == f"{3 << 20}\n"
    assert "lost" in hasty.call("sandbox_kill")["warning"]
    assert listed_ids(hasty.client) == []
