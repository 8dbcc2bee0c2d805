"""No stored file is spoilt, and none is lost in silence, when storing or restoring goes wrong."""

import random
import sqlite3
from contextlib import closing

import pytest
from helpers import MIB, at_once, listed_ids, pause, tenant, wait_for_state
from mcp_calls import Agent
from waiting import wait_for
from workspace_fixtures import (
    cid_of,
    cids,
    crash_host,
    history,
    inside,
    kept,
    objects,
    tree,
    upload,
)

pytest_plugins = ["workspace_fixtures"]

FILL_QUOTA = "for n in 1 2; do head -c 1500000 /dev/urandom > filler$n; done"


def test_a_file_that_the_disk_has_no_room_for_is_not_restored_in_part(make_server):
    agent = Agent(make_server(defaults={"disk_mb": 32}).api)
    files = {f"/{n}": random.Random(n).randbytes(20 * MIB) for n in range(3)} | {"/last": b"x"}
    for path, contents in files.items():
        upload(agent, path, contents).expect(200)
    assert "not all" in agent.call("sandbox_run", code="true")["warning"]
    assert kept(agent) == cids(files)

    assert not agent.call("load_artifact", path="2")["success"]
    assert kept(agent) == cids(files)
    assert tree(agent).items() < kept(agent).items()


def test_a_link_in_place_of_the_output_directory_comes_back_with_all_after_it(agent):
    agent.sh("rmdir output; mkdir build; ln -s build output; printf x | tee build/f package.json")
    files = kept(agent)
    agent.ok("sandbox_kill")
    assert tree(agent) == kept(agent) == files


def test_what_could_not_be_brought_back_after_a_crash_is_not_thereby_deleted(own):
    agent = Agent(own.api)
    agent.sh("printf stored | tee lost emptied")
    sandbox_id = agent.sandbox()["sandboxId"]
    inside(agent, sandbox_id)("rm lost; : > emptied")
    for path in objects(own):
        path.write_bytes(b"damaged")
    crash_host(own, sandbox_id)
    assert "went down" in agent.call("sandbox_run", code="true")["warning"]
    agent.ok("sandbox_kill")
    assert kept(agent) == cids({"/lost": b"stored", "/emptied": b"stored"})


def test_contents_that_a_crash_left_half_stored_go_at_the_next_start(own):
    agent = Agent(own.api)
    for contents in (b"whole", b"unnamed", b"not referred to"):
        upload(agent, f"/{len(contents)}", contents).expect(200)
    own.kill()
    with closing(sqlite3.connect(own.state / "data/hutch.db")) as database, database:
        database.execute("DELETE FROM artifacts WHERE path != '/5'")
        database.execute("UPDATE blobs SET digest = NULL WHERE size = 7")

    own.start()
    wait_for(lambda: len(objects(own)) == 1, "the two to be removed")
    assert agent.sh("cat 5") == "whole"


def test_a_load_spares_a_file_that_could_not_be_stored(hasty):
    hasty.sh("printf first | tee report other")
    hasty.call("sandbox_run", code="printf second > other; truncate -s 3M report")
    assert "move it" in hasty.refused("load_artifact", "conflict", path="report")
    assert hasty.call("load_artifact", path="other", cid=cid_of(b"first"))["success"]
    assert hasty.sh("stat -c%s report; rm report; cat other") == f"{3 * MIB}\nfirst"


@pytest.mark.concurrent
def test_a_load_that_a_kill_overtakes_is_told_so(agent):
    agent = agent.with_query(create="explicit")
    upload(agent, "/file", b"kept").expect(200)

    def load_until_refused():
        while (result := agent.call("load_artifact", path="/"))["success"]:
            pass
        return result["code"]

    def load_then_kill():
        agent.ok("load_artifact", path="/")
        agent.ok("sandbox_kill")

    for _ in range(20):
        agent.ok("sandbox_create")
        _, *codes = at_once([load_then_kill, *[load_until_refused] * 12])
        assert set(codes) <= {"no_sandbox", "interrupted"}
    assert kept(agent) == cids({"/file": b"kept"})


@pytest.mark.parametrize("kind", ["full", "filesystem"])
def test_a_paused_sandbox_is_synced_before_it_is_killed(agent, kind):
    sandbox_id = agent.ok("sandbox_create", lifetime_s=600)["sandboxId"]
    inside(agent, sandbox_id)("printf late > file")
    pause(agent.client, sandbox_id, kind)
    agent.ok("sandbox_kill")
    assert kept(agent) == cids({"/file": b"late"})
    assert listed_ids(agent.client) == []


def test_killing_a_stopped_sandbox_says_what_is_lost(hasty):
    hasty.call("sandbox_run", code="truncate -s 3M huge")
    wait_for_state(hasty.client, hasty.sandbox()["sandboxId"], "filesystem")
    warning = hasty.call("sandbox_kill")["warning"]
    assert all(word in warning for word in ("huge", "lost"))


def test_near_the_quota_what_fits_is_stored_and_deletions_go_on(hasty):
    hasty.sh(f"{FILL_QUOTA}; touch deleted")
    code = "rm deleted; head -c 200000 /dev/urandom | split -b 1000 - part-"
    assert "quota" in hasty.call("sandbox_run", code=code)["warning"]
    assert 50 < sum(path.startswith("/part-") for path in kept(hasty)) < 200
    assert history(hasty) == {("/deleted", cid_of(b""))}


def test_a_full_quota_lets_a_large_file_be_renamed_and_brought_back(hasty):
    hasty.sh(FILL_QUOTA)
    hasty.sh("mv filler1 renamed")
    hasty.ok("sandbox_kill")
    assert hasty.sh("ls") == "filler2\noutput\nrenamed"


def test_long_paths_count_against_the_quota(hasty):
    deep = "/".join(["d" * 250] * 15)
    result = hasty.call("sandbox_run", code=f"mkdir -p {deep}; cd {deep}; touch {{1..300}}")
    assert "quota" in result["warning"]


def test_a_file_that_is_left_out_is_reported_until_it_fits_or_goes(hasty):
    hasty.sh(FILL_QUOTA)
    hasty.call("sandbox_run", code="mkdir d; truncate -s 3M d/huge; truncate -s 1M waiting")
    assert "2 files" in hasty.call("sandbox_run", code="touch small")["warning"]
    assert "waiting" in hasty.call("sandbox_run", code="mv d /tmp")["warning"]
    hasty.client.delete("/v1/artifacts", query={"path": "filler1", "purge": "true"}).expect(204)
    hasty.sh("true")
    assert kept(hasty).keys() == {"/filler2", "/small", "/waiting"}


@pytest.mark.concurrent
@pytest.mark.parametrize("lifetime", [{}, {"lifetime_s": 600}], ids=["idle", "expired"])
def test_a_sync_with_no_end_holds_up_no_other_tenant_and_is_given_up(make_server, lifetime):
    server = make_server(mcp={"idle_s": 2, "background_s": 3})
    hog, other = Agent(tenant(server, "hog"), {"persistent": "false"}), Agent(server.api)
    sandbox_id = hog.ok("sandbox_create", **lifetime)["sandboxId"]
    inside(hog, sandbox_id)("truncate -s 30M $(seq 5000)")
    if lifetime:
        hog.client.post(f"/sandboxes/{sandbox_id}/timeout", {"timeout": 1}).expect(204)
    wait_for(lambda: objects(server), "the sync to begin")

    other.sh("true")
    wait_for_state(server.api, other.sandbox()["sandboxId"], "filesystem")
    wait_for_state(hog.client, sandbox_id, "filesystem")
    assert 0 < len(kept(hog)) < 5000
