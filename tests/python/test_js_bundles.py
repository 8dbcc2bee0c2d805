"""Collecting and invoking bundles."""

import json

import pytest
from js_fixtures import APP, Conversation, tool

SINGLE = {"kind": "single"}


@pytest.fixture
def api(server):
    return server.api


def descriptor_of(api, bundle):
    artifact = api.post("/v1/js/collect", {"bundle": bundle}).expect(200)["artifacts"]["default"]
    assert artifact["kind"] == artifact["descriptor"]["kind"]
    return artifact["descriptor"]


def failure_of(api, route, bundle, **fields):
    failure = api.post(f"/v1/js/{route}", {"bundle": bundle, **fields}).expect(422)
    return failure["kind"], failure["message"]


def test_a_stable_bundle_is_described_and_its_handler_is_not_run(api):
    bundle = """
        globalThis.__zodToJson = (schema) => ({ type: "object", title: schema });
        globalThis.__zodToJsonOutput = (schema) => ({ title: `out of ${schema}` });
        require("executor:ui").config(require("executor:ui/components"));
    """ + tool("""
        description: "Stable", input: "in", output: "it", annotations: { readOnlyHint: true },
        connections: {
            gh: connection("github", { description: "Ours" }),
            mail: connections("gmail"),
            all: catalog(),
        },
        handler() { throw new Error("ran") }
    """)
    assert descriptor_of(api, bundle) == {
        "kind": "tool",
        "description": "Stable",
        "connections": {
            "gh": {"decl": "single", "integration": "github", "description": "Ours"},
            "mail": {"decl": "array", "integration": "gmail"},
            "all": {"decl": "catalog"},
        },
        "annotations": {"readOnlyHint": True},
        "hasHandler": True,
        "inputJsonSchema": {"type": "object", "title": "in"},
        "outputJsonSchema": {"title": "out of it"},
    }


@pytest.mark.parametrize(
    "value",
    [
        "Math.random()",
        "Math.random() < 0.5",
        "Date.now()",
        "Date.now() % 2",
        "Date()",
        "new Date().getFullYear()",
        "new Date().getDay()",
        "new (new Date(0).constructor)().toISOString().slice(0, 7)",
    ],
)
def test_a_description_that_depends_on_chance_or_the_time_is_always_refused(api, value):
    for _ in range(10):
        assert (
            failure_of(api, "collect", tool(f"description: String({value})"))[0]
            == "nondeterministic"
        )


def test_chance_and_the_time_may_be_used_for_anything_else(api):
    bundle = "const id = Math.random(), at = Date.now(); while (Date.now() < at + 50);"
    assert descriptor_of(api, bundle + tool("description: new Date(0).toISOString()"))


@pytest.mark.parametrize(
    "bundle",
    [
        "globalThis.__artifact = { description: 'Found' }",
        "globalThis.__artifact = { default: { description: 'Found' } }",
        "exports.default = { description: 'Found' }",
        f"{APP} exports.default = defineTool({{ description: 'Found' }}); defineTool({{}})",
    ],
)
def test_the_definition_is_found_wherever_it_was_left(api, bundle):
    assert descriptor_of(api, bundle)["description"] == "Found"


@pytest.mark.parametrize(
    ("bundle", "words"),
    [
        ("import z from 'zod'", "--format=cjs"),
        ("require('fs')", '"fs"'),
        ("throw new Error('at load')", "at load"),
        ("const nothing = 1", "defines nothing"),
        (tool("connections: { gh: 'github' }, handler() {}"), "connection()"),
    ],
)
@pytest.mark.parametrize("route", ["collect", "invoke"])
def test_a_broken_bundle_says_so(api, route, bundle, words):
    kind, message = failure_of(api, route, bundle)
    assert kind == "bundle"
    assert words in message


def test_no_call_can_be_made_during_a_collection(api):
    bundle = f"""{APP} const annotations = {{}}; defineTool({{ annotations }});
        tools.sandbox_list().catch((error) => annotations.call = error.message)"""
    assert "being collected" in descriptor_of(api, bundle)["annotations"]["call"]


def test_invoke_gives_the_output_and_the_logs(api):
    bundle = tool(
        "async handler(input, handles) { console.log('hi'); return [input, Object.keys(handles)] }"
    )
    invoke = lambda **fields: api.post("/v1/js/invoke", {"bundle": bundle, **fields}).expect(200)  # noqa: E731
    assert invoke() == {"output": [{}, ["db"]], "logs": ["[log] hi"]}
    assert invoke(artifact="default", kind="tool", input={"a": 1})["output"][0] == {"a": 1}


def test_fetch_fails(api):
    bundle = tool("handler: () => fetch('http://localhost/')")
    assert failure_of(api, "invoke", bundle) == ("network", "fetch is disabled in QuickJS executor")


def test_an_endless_loop_is_killed(make_server):
    api = make_server(js={"deadline_s": 1}).api
    assert failure_of(api, "invoke", tool("handler() { for (;;); }"))[0] == "timeout"
    assert failure_of(api, "collect", "for (;;);")[0] == "timeout"


@pytest.mark.parametrize(
    ("bundle", "words"),
    [
        (tool("description: 'No handler'"), "no handler"),
        (tool("handler() { throw new Error('mine') }"), "mine"),
        (f"{APP} defineWorkflow({{ run() {{}} }})", "workflow"),
        (tool("connections: { all: catalog() }, handler: (_, { all }) => all.list()"), "catalog()"),
        (tool("handler: (_, { db }) => db.sql`select 1`"), "nothing is behind db"),
        (
            tool("connections: { gh: connection('github') }, handler() { for (;;); }"),
            '"gh" is not bound',
        ),
    ],
)
def test_what_cannot_be_invoked_is_refused_by_name(api, bundle, words):
    kind, message = failure_of(api, "invoke", bundle)
    assert kind == "invoke"
    assert words in message


def test_a_workflow_is_described(api):
    bundle = f"{APP} defineWorkflow({{ schedule: {{ cron: '0 9 * * *' }}, run() {{}} }})"
    descriptor = descriptor_of(api, bundle)
    assert (descriptor["kind"], descriptor["schedule"]) == ("workflow", {"cron": "0 9 * * *"})
    assert (
        "workflow"
        in api.post("/v1/js/invoke", {"bundle": bundle, "kind": "workflow"}).expect(400)["message"]
    )


@pytest.mark.concurrent
def test_a_fan_out_keeps_roots_paths_and_arguments(api):
    bundle = tool("""
        connections: { inboxes: connections("gmail") },
        handler: (_, { inboxes }) =>
            Promise.all(inboxes.map((each, i) => each.messages.list({ q: i }, "more")))
    """)
    with Conversation(
        api, "invoke", bundle=bundle, roots={"inboxes": {"kind": "array", "count": 2}}
    ) as run:
        calls = sorted((run.read("call") for _ in range(2)), key=lambda call: call["root"])
        assert [(call["root"], call["path"], call["args"]) for call in calls] == [
            (f"inboxes#{i}", ["messages", "list"], [{"q": i}, "more"]) for i in range(2)
        ]
        run.answer(calls[1], result="second")
        run.answer(calls[0], result="first")
        assert run.finish() == {"type": "result", "output": ["first", "second"], "logs": []}


def test_the_parameters_of_sql_arrive_intact(api):
    bundle = tool("handler: ({ name }, { db }) => db.sql`select ${1.5}, ${name} where ${null}`")
    name = "'); drop table 📄; --"
    with Conversation(api, "invoke", bundle=bundle, input={"name": name}, roots={}) as run:
        assert run.finish(lambda call: [call["root"], call["path"], call["args"]])["output"] == [
            "db",
            ["sql"],
            [["select ", ", ", " where ", ""], 1.5, name, None],
        ]


def test_three_handles_are_told_apart_by_index(api):
    bundle = tool("handler: (_, { all }) => Promise.all([2, 0, 1, 3].map((i) => all[i]?.who()))")
    with Conversation(
        api, "invoke", bundle=bundle, roots={"all": {"kind": "array", "count": 3}}
    ) as run:
        assert run.finish(lambda call: call["root"])["output"] == ["all#2", "all#0", "all#1", None]


def test_a_callers_error_is_thrown(api):
    with Conversation(
        api, "invoke", bundle=tool("handler: (_, { gh }) => gh.get()"), roots={"gh": SINGLE}
    ) as run:
        run.answer(run.read("call"), error="rate limited")
        assert run.finish() == {
            "type": "error",
            "kind": "invoke",
            "message": "rate limited",
            "logs": [],
        }


def test_no_forged_call_reaches_the_caller(api):
    sound = {"root": "one", "path": ["get"], "args": []}
    roots = ["", "__proto__", "constructor", "prototype", "other", "one#0", "one\0", "two", 1, None]
    roots += [f"two#{index}" for index in ("2", "-1", "", "01", "0#0", " 1", "+1", "1e0", "9" * 30)]
    forged = [None, [], "one", *(sound | {"root": root} for root in roots)]
    forged += [sound | {"path": path} for path in ([], [""], [1], "get", None, ["x" * 500])]
    forged += [sound | {"args": {}}]
    bundle = tool(f"""async handler() {{
        const calls = {json.dumps([*forged, sound])}.map((call) => tools.__handle__(call))
        calls.unshift(tools.sandbox_list(), tools.search({{}}), tools.one.get())
        return (await Promise.allSettled(calls)).map((each) => each.status)
    }}""")
    declared = {
        "one": SINGLE,
        "two": {"kind": "array", "count": 2},
        "__proto__": SINGLE,
        "constructor": SINGLE,
    }
    with Conversation(api, "invoke", bundle=bundle, roots=declared) as run:
        assert run.declared["kept"] == ["one", "two"]
        run.answer(run.read("call"), result=1)
        assert run.read("result")["output"] == ["rejected"] * (len(forged) + 3) + ["fulfilled"]
