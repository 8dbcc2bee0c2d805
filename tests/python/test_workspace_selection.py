"""Which sandbox an agent's call reaches, and who may make and kill it."""

import pytest
from helpers import at_once, fork, listed_ids, pause, reasons_for_ending, resume, state_of
from mcp_calls import Agent
from waiting import wait_for
from workspace_fixtures import cids, history, kept

pytest_plugins = ["workspace_fixtures"]


def test_equal_keys_mean_one_sandbox(agent):
    one, other = agent.with_query(key="📄 a&b"), agent.with_query(key="other")
    one.sh("echo one > /tmp/mark; touch file")
    assert agent.with_query(key="📄 a&b").sh("cat /tmp/mark") == "one"
    for stranger in other, agent:
        assert stranger.sh("ls /tmp/mark file 2>/dev/null; true") == ""
        assert stranger.artifacts() == []
    assert agent.sandbox() == agent.with_query(key="default").sandbox()
    assert len(listed_ids(agent.client)) == 3


def test_a_key_finds_its_sandbox_after_a_restart_and_a_crash(own):
    agent = Agent(own.api, {"key": "k"})
    process = agent.ok("sandbox_run", code="exec sleep 600", background=True)
    agent.sh("echo here > /tmp/mark")
    sandbox = agent.sandbox()
    for end in own.stop, own.kill:
        end()
        own.start()
        assert agent.sh("cat /tmp/mark") == "here"
        assert agent.sandbox() == sandbox
        assert agent.ok("process_logs", id=process["id"])["status"] == "running"
    assert listed_ids(own.api) == [sandbox["sandboxId"]]


def test_tenants_with_equal_keys_share_nothing(server, agent):
    key = {"key": "test-of-tenants"}
    mine, theirs = agent.with_query(**key), Agent(server.api, key)
    mine.sh("echo private > file")
    (artifact,) = mine.artifacts()
    theirs.with_query(create="never").refused("sandbox_run", "no_sandbox", code="true")
    assert theirs.artifacts() == []
    theirs.refused("artifact_get_by_cid", "not_found", cid=artifact["cid"])
    assert theirs.sh("ls") == "output"
    theirs.ok("sandbox_kill")


@pytest.mark.concurrent
def test_twenty_first_calls_make_one_sandbox(agent):
    at_once([lambda n=n: agent.sh(f"printf {n} > {n}") for n in range(20)])
    assert len(listed_ids(agent.client)) == 1
    assert reasons_for_ending(agent.client) == {}
    assert kept(agent) == cids({f"/{n}": b"%d" % n for n in range(20)})


@pytest.mark.concurrent
def test_of_many_creates_at_once_one_succeeds(agent):
    results = at_once([lambda: agent.with_query(create="explicit").call("sandbox_create")] * 8)
    assert sorted(result.get("code", "") for result in results) == ["", *["conflict"] * 7]
    assert len(listed_ids(agent.client)) == 1


def test_looking_makes_no_sandbox(agent):
    assert agent.sandbox() is None
    assert agent.artifacts() == agent.ok("process_list")["processes"] == []
    agent.refused("sandbox_kill", "no_sandbox")
    assert listed_ids(agent.client) == []


def test_a_fork_does_not_take_the_key(agent):
    agent.sh("true")
    fork(agent.client, agent.sandbox()["sandboxId"])
    agent.ok("sandbox_kill")
    assert agent.sandbox() is None


def test_a_key_is_not_reused_with_another_template(agent):
    agent.sh("echo kept > /tmp/mark")
    other = agent.with_query(template="code-interpreter-v1")
    for tool, arguments in ("sandbox_run", {"code": "true"}), ("sandbox_kill", {}):
        assert "another template" in other.refused(tool, "conflict", **arguments)
    assert agent.with_query(template="base").sh("cat /tmp/mark") == "kept"


def test_an_unknown_template_leaves_the_key_free(agent):
    assert "absent" in agent.with_query(template="absent").call("sandbox_run", code="true")["error"]
    assert agent.sh("echo fine") == "fine"


def test_an_empty_template_is_none(agent):
    """Models that must fill in every argument send "" for those that they do not want."""
    agent = agent.with_query(create="explicit")
    agent.ok("sandbox_create", template="")
    assert agent.sh("echo fine") == "fine"


def test_explicit_needs_a_create_and_refuses_a_second(agent):
    agent = agent.with_query(create="explicit")
    assert "sandbox_create" in agent.refused("sandbox_run", "no_sandbox", code="true")
    made = agent.ok("sandbox_create", template="base", lifetime_s=600)
    assert made["expiresAt"] > made["createdAt"]
    agent.sh("echo first > /tmp/mark")
    assert made["sandboxId"] in agent.refused("sandbox_create", "conflict")
    assert agent.sh("cat /tmp/mark") == "first"

    assert agent.ok("sandbox_kill")["sandboxId"] == made["sandboxId"]
    agent.refused("sandbox_run", "no_sandbox", code="true")


@pytest.mark.parametrize("end", ["expiry", "removal"])
def test_explicit_tells_a_lost_sandbox_from_none_yet(agent, end):
    agent = agent.with_query(create="explicit")
    sandbox_id = agent.ok("sandbox_create")["sandboxId"]
    agent.sh("printf x > file")
    if end == "expiry":
        agent.client.post(f"/sandboxes/{sandbox_id}/timeout", {"timeout": 1}).expect(204)
    else:
        agent.client.delete(f"/sandboxes/{sandbox_id}").expect(204)
    wait_for(lambda: not listed_ids(agent.client), "the sandbox to end")

    message = agent.refused("sandbox_read_file", "sandbox_gone", path="file")
    assert "contents" in message
    assert "sandbox_create" in message
    for tool, arguments in [
        ("sandbox_run", {"code": "true"}),
        ("sandbox_write_file", {"path": "a", "content": ""}),
    ]:
        agent.refused(tool, "no_sandbox", **arguments)
    agent.ok("sandbox_create")
    assert agent.sh("ls") == "output"
    assert kept(agent) == cids({"/file": b"x"})
    assert history(agent) == set()


def test_explicit_does_not_adopt_a_paused_sandbox(agent):
    agent = agent.with_query(create="explicit")
    sandbox_id = agent.ok("sandbox_create")["sandboxId"]
    pause(agent.client, sandbox_id)
    assert f"hutch resume {sandbox_id}" in agent.refused("sandbox_run", "sandbox_paused", code=":")
    agent.refused("sandbox_create", "conflict")
    assert agent.sandbox()["state"] == "paused"
    assert state_of(agent.client, sandbox_id) == "full"
    resume(agent.client, sandbox_id)
    assert agent.sh("echo back") == "back"


def test_never_attaches_and_can_neither_create_nor_kill(agent):
    worker = agent.with_query(create="never")
    assert "owner" in worker.refused("sandbox_run", "no_sandbox", code="true")
    assert not {"sandbox_create", "sandbox_kill"} & set(worker.tools())
    worker.refused("sandbox_create", "refused")
    assert listed_ids(agent.client) == []

    agent.sh("echo shared > file")
    worker.refused("sandbox_kill", "refused")
    pause(agent.client, agent.sandbox()["sandboxId"], "filesystem")
    assert worker.sh("cat file") == "shared"


def test_a_worker_that_asks_for_another_network_is_refused(agent):
    agent.sh("true")
    worker = agent.with_query(create="never", net="none")
    assert "network" in worker.refused("sandbox_run", "conflict", code="true")
    agent.with_query(net="none").sh("true")
    assert worker.sh("echo attached") == "attached"


def test_a_key_is_not_reused_with_another_persistence(agent):
    agent.with_query(persistent="false").sh("echo kept > /tmp/mark")
    other = agent.with_query(persistent="true")
    assert "persistent=false" in other.refused("sandbox_run", "conflict", code="true")
    assert agent.sh("cat /tmp/mark") == "kept"


@pytest.mark.parametrize("query", ["key=a&key=b", "net=off", "net=false"])
def test_a_query_that_would_be_misread_is_refused(api, query):
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert query[:3] in api.post(f"/mcp?{query}", ping).expect(400)["error"]["message"]
