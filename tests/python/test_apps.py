"""Bundles that are published as tools."""

import json

import pytest
from js_fixtures import APP, actions, publish, result_of, tool
from mcp_calls import Agent

pytest_plugins = ["cli_fixtures"]

GREETER = tool("""
    description: "Greets someone.", annotations: { readOnlyHint: true, title: 7 },
    input: { type: "object", properties: { name: { type: "string" } }, required: ["name"] },
    handler: ({ name }) => `hello, ${name}`
""")


def run(api, name, given):
    return api.post(f"/v1/apps/{name}/run", {"input": given})


def test_an_app_is_a_tool_for_models_and_for_scripts(api):
    publish(api, "say-hello", GREETER).expect(200)
    agent = Agent(api)
    assert agent.rpc("tools/list")["result"]["tools"][-1] == {
        "name": "app__say-hello",
        "description": "Greets someone.",
        "inputSchema": {
            "type": "object",
            "properties": {"name": {"type": "string"}},
            "required": ["name"],
        },
        "annotations": {"readOnlyHint": True},
    }
    assert agent.ok("app__say-hello", name="you")["output"] == "hello, you"
    assert agent.refused("app__say-hello", "invalid", name=1) == "input.name must be of type string"
    assert (
        result_of(api, "return tools.app.say_hello({ name: 'me' })")["data"]["output"]
        == "hello, me"
    )
    assert result_of(api, "return tools.search('greet')")["items"][0]["path"] == "app.say-hello"
    assert [each["tool"] for each in actions(api)] == ["app__say-hello"] * 3


def test_an_app_is_its_tenants_alone(api, server):
    publish(api, "private", GREETER).expect(200)
    assert "private" not in str(server.api.get("/v1/apps").expect(200))
    assert "app__private" not in Agent(server.api).tools()
    run(server.api, "private", {}).expect(404)
    server.api.delete("/v1/apps/private").expect(404)
    assert (
        result_of(server.api, "return tools.app.private({})")["error"]["code"] == "tool_not_found"
    )
    run(api, "private", {"name": "a"}).expect(200)


def test_an_app_survives_a_crash_and_a_failed_replacement(own):
    publish(own.api, "kept", GREETER).expect(200)
    assert (
        publish(own.api, "kept", tool("description: Date(), handler() {}")).expect(422)["kind"]
        == "nondeterministic"
    )
    own.kill()
    own.start()
    assert run(own.api, "kept", {"name": "a"}).expect(200)["output"] == "hello, a"
    publish(own.api, "kept", tool("handler: () => 2")).expect(200)
    assert run(own.api, "kept", {}).expect(200)["output"] == 2


@pytest.mark.parametrize(
    ("name", "bundle", "fields", "words"),
    [
        ("a.b", GREETER, {}, "letters"),
        ("a", tool(""), {}, "no handler"),
        ("a", tool("input: { type: 'string' }, handler() {}"), {}, "must be an object"),
        ("a", tool("description: 'x'.repeat(1e5), handler() {}"), {}, "descriptor"),
        ("a", GREETER, {"connections": {"gh": "github"}}, 'no connection "gh"'),
        (
            "a",
            tool("connections: { gh: connection('github') }, handler() {}"),
            {},
            "not an upstream server",
        ),
    ],
)
def test_what_could_not_work_is_not_published(api, name, bundle, fields, words):
    reply = publish(api, name, bundle, **fields)
    assert reply.status in (400, 413)
    assert words in reply.json()["message"]
    assert api.get("/v1/apps").expect(200) == []


def test_a_workflow_is_listed_but_is_no_tool(api):
    publish(api, "daily", f"{APP} defineWorkflow({{ run() {{}} }})").expect(200)
    assert api.get("/v1/apps").expect(200)[0]["descriptor"]["kind"] == "workflow"
    assert "app__daily" not in Agent(api).tools()
    assert "workflow" in run(api, "daily", {}).expect(422)["message"]


def test_a_tenant_has_a_hundred_apps_at_most(api):
    for i in range(100):
        publish(api, f"a{i}", GREETER).expect(200)
    publish(api, "more", GREETER).expect(429)
    publish(api, "a0", GREETER).expect(200)


@pytest.mark.parametrize("members", ["input: { a: 'string' }", "inputSchema: { type: 'object' }"])
def test_an_input_that_gives_no_schema_is_refused(api, members):
    failure = publish(api, "a", tool(f"{members}, handler() {{}}")).expect(422)
    assert "z.object" in failure["message"]


def test_descriptors_cannot_make_a_listing_large(api):
    bundle = tool("input: { type: 'object', padding: Array(9000).fill({}) }, handler() {}")
    publish(api, "first", bundle).expect(200)
    publish(api, "second", bundle).expect(429)


def test_a_schema_is_mended_for_clients_and_is_checked_without_a_type(api):
    bundle = tool("input: { properties: { any: true }, required: ['any'] }, handler: () => 1")
    publish(api, "loose", bundle).expect(200)
    schema = Agent(api).rpc("tools/list")["result"]["tools"][-1]["inputSchema"]
    assert schema == {"type": "object", "properties": {"any": {}}, "required": ["any"]}
    run(api, "loose", {}).expect(422)
    publish(api, "broken", tool("input: { required: 'x' }, handler() {}")).expect(400)


TREE = {"type": "object", "additionalProperties": {"$ref": "#/properties/x"}}
SCHEMAS = [
    ({"type": "integer"}, 2.0, 2.5),
    ({"type": ["string", "null"]}, None, []),
    ({"const": {"a": [1]}}, {"a": [1]}, {"a": [1, 2]}),
    ({"enum": [1, "a"]}, "a", "1"),
    ({"minimum": 1}, 1, 0),
    ({"maximum": 1}, "not a number", 2),
    ({"exclusiveMinimum": 1}, 2, 1),
    ({"exclusiveMaximum": 1}, 0, 1),
    ({"multipleOf": 0.1}, 0.3, 0.35),
    ({"minLength": 2}, "ab", "📄"),
    ({"maxLength": 1}, "📄", "ab"),
    ({"pattern": "^\\p{L}+$"}, "é", "1"),
    ({"pattern": "^a\\-b$"}, "a-b", "ab"),
    ({"items": {"type": "string"}}, ["a"], ["a", 1]),
    ({"prefixItems": [{"type": "string"}], "items": False}, ["a"], ["a", "b"]),
    ({"items": [{"type": "string"}]}, ["a", 1], [1]),
    ({"minItems": 1}, [1], []),
    ({"maxItems": 1}, [1], [1, 2]),
    ({"uniqueItems": True}, [{"a": 1}, {"a": 2}], [{"a": 1}, {"a": 1}]),
    ({"contains": {"const": 1}}, [0, 1], [0]),
    ({"required": ["constructor"]}, {"constructor": 1}, {}),
    ({"properties": {"a": True}, "additionalProperties": False}, {"a": 1}, {"toString": 1}),
    (
        {"patternProperties": {"^n": {"type": "number"}}, "additionalProperties": False},
        {"n": 1},
        {"n": "1"},
    ),
    ({"propertyNames": {"maxLength": 1}}, {"a": 1}, {"ab": 1}),
    ({"minProperties": 1}, {"a": 1}, {}),
    ({"maxProperties": 0}, {}, {"a": 1}),
    ({"anyOf": [{"type": "string"}, {"minimum": 5}]}, 5, 4),
    ({"oneOf": [{"minimum": 1}, {"maximum": 5}]}, 6, 3),
    ({"allOf": [{"minimum": 1}, {"maximum": 5}]}, 3, 6),
    ({"not": {"type": "null"}}, 1, None),
    ({"if": {"type": "string"}, "then": {"minLength": 1}, "else": {"minimum": 1}}, "a", 0),
    (TREE, {"a": {"b": {}}}, {"a": {"b": 1}}),
]


@pytest.mark.parametrize(("schema", "good", "bad"), SCHEMAS, ids=str)
def test_input_is_checked_before_any_of_the_bundle_runs(api, schema, good, bad):
    whole = json.dumps({"type": "object", "properties": {"x": schema}})
    publish(
        api, "check", "console.log('loaded');" + tool(f"input: {whole}, handler: ({{ x }}) => x")
    ).expect(200)
    assert run(api, "check", {"x": good}).expect(200) == {"output": good, "logs": ["[log] loaded"]}
    failure = run(api, "check", {"x": bad}).expect(422)
    assert (failure["kind"], failure["logs"]) == ("invoke", [])
    assert "input.x" in failure["message"]


def test_the_commands(cli, tmp_path):
    (bundle := tmp_path / "bundle.js").write_text(GREETER)
    assert cli("app", "publish", "greet", bundle) == "greet\n"
    assert cli("app", "ls").splitlines()[1].split()[:2] == ["greet", "tool"]
    assert cli("app", "run", "greet", '{"name": "you"}') == "hello, you\n"
    assert cli("app", "run", "greet", "-", input=b'{"name": "me"}') == "hello, me\n"
    assert cli.run("app", "run", "greet", status=1) == (b"", b"input.name is required\n")
    assert "malformed JSON" in cli.fails("app", "run", "greet", "name=you")
    assert b"defines nothing" in cli.run("app", "publish", "greet", "-", input=b"1", status=1)[1]
    cli("app", "rm", "greet")
    assert "no app" in cli.fails("app", "run", "greet")
