"""Scripts that call hutch's own tools, and that look for tools."""

import pytest
from js_fixtures import Conversation, actions, error_of, execute, result_of
from mcp_calls import Agent
from waiting import wait_for


def test_a_script_works_in_the_sandbox_that_its_key_names(api):
    code = """
        await tools.hutch.sandbox_write_file({ path: "a.txt", content: "from a script" })
        return tools.sandbox_run({ code: "cat a.txt" })
    """
    outcome = api.post("/v1/js/execute", {"code": code}, query={"key": "k"}).expect(200)
    assert outcome["result"]["data"]["output"] == "from a script"
    assert Agent(api, {"key": "k"}).sh("cat a.txt") == "from a script"
    assert Agent(api).sandbox() is None


@pytest.mark.concurrent
def test_calls_really_overlap(api):
    meet = "touch ${i}.x; until [ $(ls *.x | wc -l) = 8 ]; do sleep 0.02; done; echo ${i}"
    code = f"""
        const run = (_, i) => tools.sandbox_run({{ code: `{meet}`, timeout_ms: 20000 }})
        return (await Promise.all(Array.from({{ length: 8 }}, run))).map((r) => +r.data.output)
    """
    assert Agent(api).ok("run_js", code=code)["result"] == list(range(8))


@pytest.mark.concurrent
def test_more_calls_than_can_run_at_once_all_come_back(api):
    code = """
        const calls = Array.from({ length: 300 }, () => tools.sandbox_list())
        return (await Promise.all(calls)).filter((each) => each.ok).length
    """
    assert result_of(api, code) == 300


def test_a_run_waits_for_a_call_that_it_did_not_await(api):
    assert result_of(api, "tools.sandbox_run({ code: 'sleep 0.2; touch late' }); return 1") == 1
    assert Agent(api).sh("ls late") == "late"


def test_a_command_that_fails_is_data(api):
    answer = result_of(api, "return tools.sandbox_run({ code: 'exit 3' })")
    assert (answer["ok"], answer["data"]["success"], answer["data"]["exitCode"]) == (True, False, 3)


@pytest.mark.parametrize(
    ("call", "code"),
    [
        ("tools.nothing()", "tool_not_found"),
        ("tools.no.such.thing({})", "tool_not_found"),
        ("tools.run_js({ code: '' })", "tool_not_found"),
        ("tools.oracle_list()", "tool_not_found"),
        ("tools.sandbox_run('ls')", "invalid_tool_arguments"),
        ("tools.sandbox_run({})", "invalid_tool_arguments"),
        ("tools.sandbox_write_file({ path: 'a', content: 'cut\\0off' })", "invalid_tool_arguments"),
        ("tools.sandbox_read_file({ path: 'none' })", "not_found"),
    ],
)
def test_a_tools_failure_is_a_value(api, call, code):
    answer = result_of(api, f"return {call}")
    assert (answer["ok"], answer["error"]["code"]) == (False, code)
    assert answer["error"]["message"]


def test_a_script_gets_more_output_than_a_model_would(api):
    code = (
        "return (await tools.sandbox_run({ code: 'seq 300000' })).data.output.split('\\n').length"
    )
    assert result_of(api, code) == 300_001


def test_leaving_kills_the_commands_that_a_script_started(api):
    def sleepers():
        return Agent(api).sh("pgrep -cx sleep || true")

    with Conversation(
        api, "execute", code="await tools.sandbox_run({ code: 'sleep 600' })", tools=[]
    ):
        wait_for(lambda: sleepers() == "1", "the command to start")
    wait_for(lambda: sleepers() == "0", "the command to be killed")
    wait_for(lambda: "cancelled" in [each["outcome"] for each in actions(api)], "its entry")


def test_a_callers_secrets_are_masked_before_a_script_sees_them(api):
    agent = Agent(api).with_headers({"x-us-token": "very-secret-value"})
    code = "return [...(await tools.sandbox_run({ code: 'echo very-secret-value' })).data.output]"
    result = agent.ok("run_js", code=code)
    assert "".join(result["result"]) == "[secret]\n"


def paths(api, **asked):
    return [item["path"] for item in result_of(api, f"return tools.search({asked!r})")["items"]]


def test_search_puts_the_best_first(api):
    assert paths(api, query="read file")[0] == "hutch.sandbox_read_file"
    assert paths(api, query="sandboxRun")[0] == "hutch.sandbox_run"
    assert paths(api, query="xylophone file") == paths(api, query="") == []
    assert paths(api, query="run", namespace="elsewhere") == []


def test_a_namespace_is_listed_by_path_and_in_pages(api):
    every = paths(api, namespace="hutch", limit=100)
    assert every == sorted(f"hutch.{name}" for name in Agent(api).tools() if name != "run_js")
    page = result_of(api, "return tools.search({ namespace: 'hutch', offset: 2 })")
    assert [item["path"] for item in page.pop("items")] == every[2:14]
    assert page == {"total": len(every), "hasMore": True, "nextOffset": 14}
    (listed,) = result_of(api, "return tools.executor.integrations.list()")["items"]
    assert (listed["id"], listed["toolCount"]) == ("hutch", len(every))


def test_describe_gives_types_or_suggestions(api):
    described = result_of(api, "return tools.describe.tool({ path: 'sandbox_url' })")
    assert described["path"] == "hutch.sandbox_url"
    assert described["inputTypeScript"] == "{ /** The port that it listens on. */ port: number }"
    error = result_of(api, "return tools.describe.tool({ path: 'hutch.sandbox_rum' })")["error"]
    assert (error["code"], error["suggestions"][0]) == ("tool_not_found", "hutch.sandbox_run")


def test_a_near_miss_names_the_tool(api):
    message = result_of(api, "return tools.sandboxRun({})")["error"]["message"]
    assert "though there is hutch.sandbox_run" in message


def test_a_malformed_search_throws(api):
    assert '"q"' in error_of(api, "await tools.search({ q: 'file' })")
    assert "limit" in error_of(api, "await tools.search({ limit: -1 })")
    assert "{ path }" in execute(api, "await tools.describe.tool()")["error"]
