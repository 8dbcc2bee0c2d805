"""The action log."""

from helpers import stored_bytes
from js_fixtures import Conversation, actions, result_of
from mcp_calls import Agent


def test_every_call_is_logged_with_what_made_it(api):
    agent = Agent(api)
    agent.sh("true")
    agent.call("sandbox_run", code="false")
    agent.ok("run_js", code="await tools.sandbox_read_file({ path: 'none' })")
    read, script, failed, ran = logged = actions(api)
    assert [(each["tool"], each["outcome"], each["success"]) for each in logged] == [
        ("sandbox_read_file", "failed", False),
        ("run_js", "ok", True),
        ("sandbox_run", "failed", False),
        ("sandbox_run", "ok", True),
    ]
    assert read["parent"] == script["id"]
    assert ran.keys() == {"id", "tool", "at", "outcome", "success", "duration_ms"}
    assert ran["at"] <= failed["at"] <= script["at"]


def test_a_tenant_sees_only_its_own(api, server):
    Agent(server.api).sandbox()
    assert actions(api) == []
    api.with_key(None).get("/v1/actions").expect(401)


def test_no_argument_or_result_is_kept_and_a_crash_leaves_the_outcome_unknown(own):
    code = "await tools.ask('a private argument'); await tools.ask()"
    with Conversation(own.api, "execute", code=code, tools=[{"name": "ask"}]) as run:
        run.answer(run.read("call"), result="a private result")
        run.read("call")
        assert [each["outcome"] for each in actions(own.api)] == ["running", "ok"]
        own.kill()
    own.start()
    assert [each["outcome"] for each in actions(own.api)] == ["unknown", "ok"]
    assert b"a private" not in stored_bytes(own)
    assert "a private" not in own.log()


def test_the_log_keeps_the_latest_ten_thousand(api):
    result_of(api, "await tools.process_list()")
    for _ in range(10):
        result_of(
            api, "await Promise.all(Array.from({ length: 1000 }, () => tools.sandbox_list()))"
        )

    logged, query = [], {}
    while True:
        reply = api.get("/v1/actions", query=query)
        logged += reply.expect(200)
        if not reply.headers["X-Next-Token"]:
            break
        query = {"nextToken": reply.headers["X-Next-Token"]}
    assert len({each["id"] for each in logged}) == len(logged) == 10_000
    assert {each["tool"] for each in logged} == {"sandbox_list"}
