"""Tools that a request declares, and its client runs."""

import re
import uuid

import pytest
from js_fixtures import Conversation, actions


def entry(name, **members):
    return {"name": name, "description": "A tool.", "schema": {"type": "object"}, **members}


def converse(api, code, *names, **fields):
    return Conversation(api, "execute", code=code, tools=[entry(name) for name in names], **fields)


def declare(api, entries):
    with Conversation(api, "execute", code="", tools=entries) as run:
        run.finish()
    return run.declared["kept"], {each["name"]: each["reason"] for each in run.declared["dropped"]}


@pytest.mark.concurrent
def test_calls_stream_back_and_may_be_answered_in_any_order(api):
    code = "return Promise.all([1, 2, 3].map((n) => tools['get-it']({ n }, 'not sent')))"
    with converse(api, code, "get-it") as run:
        calls = [run.read("call") for _ in range(3)]
        for call in reversed(calls):
            assert re.fullmatch(
                f"tc-{run.response.headers['X-Run-Id']}:[-0-9a-f]{{36}}", call["id"]
            )
            assert call["name"] == "get-it"
            run.answer(call, result=call["args"]["n"] * 10)
        assert len({call["id"] for call in calls}) == 3
        assert run.finish()["result"] == [{"ok": True, "data": n} for n in (10, 20, 30)]


@pytest.mark.parametrize(
    ("given", "seen"),
    [
        ("no", {"code": "tool_error", "message": "no"}),
        ({"code": "internal", "message": "no"}, {"code": "internal", "message": "no"}),
    ],
)
def test_a_client_can_answer_with_an_error(api, given, seen):
    with converse(api, "return tools.ask()", "ask") as run:
        run.answer(run.read("call"), error=given)
        assert run.finish()["result"] == {"ok": False, "error": seen}


def test_no_answer_in_time_means_outcome_unknown(api):
    with converse(api, "return tools.ask()", "ask", call_timeout_ms=100) as run:
        call = run.read("call")
        assert run.read("cancel")["id"] == call["id"]
        error = run.finish()["result"]["error"]
    assert (error["code"], error["outcome"]) == ("outcome_unknown", "unknown")
    api.post(f"/v1/calls/{call['id']}", {"result": 1}).expect(404)
    (action,) = actions(api)
    assert (action["id"], action["outcome"], action["success"]) == (call["id"], "unknown", True)


def test_a_call_is_answered_once_and_only_by_its_tenant(api, server):
    with converse(api, "return [await tools.ask(), await tools.ask()]", "ask") as run:
        path = f"/v1/calls/{run.read('call')['id']}"
        server.api.post(path, {"result": "a stranger's"}).expect(404)
        api.post(path, {"result": 1, "error": "both"}).expect(400)
        api.post(path, {"result": "first"}).expect(204)
        api.post(path, {"result": "again"}).expect(404)
        assert [each["data"] for each in run.finish(lambda _: None)["result"]] == ["first", None]


def test_they_can_be_found_and_belong_to_one_request(api):
    schema = {"type": "object", "properties": {"tab": {"enum": ["a", "b"]}}, "required": ["tab"]}
    code = """
        const { items } = await tools.search({ query: "open tab" })
        return (await tools.describe.tool(items[0])).inputTypeScript
    """
    with Conversation(api, "execute", code=code, tools=[entry("openTab", schema=schema)]) as run:
        assert run.finish()["result"] == '{ tab: "a" | "b" }'
    with converse(api, "return tools.openTab()") as run:
        assert run.finish()["result"]["error"]["code"] == "tool_not_found"


def test_each_check_drops_only_what_is_beyond_it(api):
    padded = lambda size: {"d": "x" * (size - len('{"d":""}'))}  # noqa: E731
    kept, dropped = declare(
        api,
        [
            entry("n" * 64),
            entry("m" * 65),
            entry("has space"),
            entry("sandbox_run"),
            entry("run_js"),
            entry("described", description="📄" * 1024),
            entry("overdescribed", description="📄" * 1024 + "x"),
            entry("large", schema=padded(16384)),
            entry("too_large", schema=padded(16385)),
            "not an entry",
        ],
    )
    assert kept == ["n" * 64, "described", "large"]
    assert list(dropped) == [
        "m" * 64,
        "has space",
        "sandbox_run",
        "run_js",
        "overdescribed",
        "too_large",
        "",
    ]


def test_a_name_counts_as_seen_even_if_its_entry_was_dropped(api):
    kept, dropped = declare(api, [entry("a", description="x" * 3000), entry("a")])
    assert (kept, dropped) == ([], {"a": "the name has been used already"})


def test_only_sixty_four_are_kept(api):
    kept, dropped = declare(api, [entry("bad name"), *(entry(f"t{i}") for i in range(66))])
    assert (len(kept), list(dropped)) == (64, ["bad name", "t64", "t65"])


def test_one_bounded_line_is_logged_for_all_that_was_dropped(api, server):
    mark = uuid.uuid4().hex
    declare(api, [entry(f"{mark}\n{i} {'x' * 500}") for i in range(300)])
    (line,) = [line for line in server.log().splitlines() if mark in line]
    assert "dropped 300" in line
    assert line.count(mark) == 5
    assert " and 295 more request_id=" in line
