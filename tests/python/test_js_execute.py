"""Scripts on their own: what is taken for one, and what comes back."""

import json

import pytest
from js_fixtures import error_of, execute, result_of
from mcp_calls import Agent

pytest_plugins = ["cli_fixtures"]


@pytest.fixture
def api(server):
    return server.api


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("", None),
        ("1 + 1", None),
        ("return await Promise.resolve(2) // the end", 2),
        ("\ufeffconst a = 1\r\nreturn a + 1\r\n", 2),
        ("// why\nasync () => 2;", 2),
        ("function main() { return 2 };", 2),
        ("async function () { return 2 }", 2),
        ("function a() { return 1 }\nfunction b() { return 3 }", None),
        ("function a() { return 1 }\n[1].forEach(a)\nreturn 2", 2),
        ("(() => () => 3)()", None),
        ("export default async function main() { return 2 }", 2),
        ("Try this: ```js\nreturn 2\n``` and see", 2),
        ('const open = "```js";\nconst close = "```";\nreturn open + close', "```js```"),
        ("/* as in\n```js\nreturn 1\n```\n*/\nreturn 2", 2),
        ("Run\n```bash\nls\n```\nand then\n```js\nreturn 2\n```", 2),
        ("#!/usr/bin/env node\nconst n = 2\nexport default async function () { return n }", 2),
        ("const tools = 1, emit = 1; return tools + emit", 2),
    ],
)
def test_code_is_a_functions_body_or_something_near_enough(api, code, expected):
    assert result_of(api, code) == expected


def test_values_cross_exactly(api):
    code = r"""return [0.1, -0, 1e20, 1e21, 2 ** 53,
        "a\0b", "📄", "\ud800", "\\ud800", "0.10000000000000001"]"""
    reply = api.post("/v1/js/execute", {"code": code})
    expected = [0.1, 0, 1e20, 1e21, 2**53, "a\0b", "📄", "\ufffd", "\\ud800", "0.10000000000000001"]
    assert reply.json()["result"] == expected
    assert b"[0.1," in reply.body


@pytest.mark.parametrize(
    "code",
    [
        "return 1n",
        "const a = {}; a.a = a; return a",
        "let a = []; for (let i = 0; i < 99; i++) a = [a]; return a",
    ],
)
def test_a_result_that_is_not_json_is_an_error(api, code):
    assert error_of(api, code).startswith("the result cannot be sent: ")


@pytest.mark.parametrize(
    "code",
    [
        "const count: number = 1; return count",
        "interface Row { id: string }\nreturn 1",
        "return {} as any",
        "const f = (x) => x; return f<string>('a')",
        "async (name: string) => name",
    ],
)
def test_typescript_is_told_to_be_javascript(api, code):
    assert "send JavaScript" in error_of(api, code)


def test_a_throw_keeps_the_logs_and_names_its_line(api):
    outcome = execute(api, "\nconsole.warn('before')\nthrow new Error('boom')")
    assert outcome["logs"] == ["[warn] before"]
    assert outcome["error"].startswith("boom\n    at <anonymous> (script.js:3:")
    assert "hutch:" not in outcome["error"]


def test_a_throw_of_what_cannot_be_shown_is_still_an_error(api):
    assert "cannot be shown" in error_of(api, "throw { get message() { throw 1 } }")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("async function main() { await 1; null.x }\nmain()", "cannot read property 'x'"),
        ("try { null.x } catch (error) { console.error(error) }", "TypeError: cannot read"),
        ("(async () => 1)()", "returned nothing"),
        ("return [1].map(async (n) => n)", "holds a promise"),
        ("return { seen: new Set([1]) }", "a Set"),
        ("setTimeout(() => {}, 1)", "no timers"),
        ("await fetch('x')", "sandbox_fetch_url"),
    ],
)
def test_a_likely_mistake_gets_a_warning(api, code, words):
    assert words in " ".join(execute(api, code)["warnings"])
    assert words in " ".join(Agent(api).call("run_js", code=code)["warnings"])


def test_a_failure_that_is_caught_late_gets_none(api):
    code = "const late = Promise.reject(1); await tools.search({}); return late.catch(() => 2)"
    assert execute(api, code) == {"result": 2, "logs": []}


def test_a_run_leaves_nothing_for_the_next(api):
    result_of(api, "globalThis.left = 1; Array.prototype.map = null")
    assert result_of(api, "return [typeof left, [1].map(String)]") == ["undefined", ["1"]]
    assert len({result_of(api, "return Math.random()") for _ in range(8)}) == 8


@pytest.mark.parametrize("name", ["host", "./bridge.js", "hutch:bridge.js", "std", "os"])
def test_no_module_can_be_imported(api, name):
    assert "no modules" in error_of(api, f"return await import({name!r})")


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"code": 1},
        {"code": "", "timeout_ms": "soon"},
        {"code": "", "timeout": 1},
        {"code": "", "tools": {}},
    ],
)
def test_a_malformed_request_is_refused(api, body):
    assert api.post("/v1/js/execute", body).expect(400)["message"]


@pytest.mark.parametrize("path", ["js/execute", "js/collect", "js/invoke", "calls/x", "apps/x/run"])
def test_it_takes_a_key(api, path):
    api.with_key(None).post(f"/v1/{path}", {"code": "return 1"}).expect(401)


def test_run_js_renders_a_run_for_a_model(api):
    agent = Agent(api)
    assert agent.ok("run_js", code="console.log(1); emit('a'); return {n: 0.1}") == {
        "success": True,
        "status": "completed",
        "result": {"n": 0.1},
        "emitted": 1,
        "output": [{"type": "content", "content": {"type": "text", "text": "a"}}],
        "logs": ["[log] 1"],
    }
    failed = agent.call("run_js", code="throw 'no'")
    assert failed == {"success": False, "status": "error", "error": "no", "logs": []}


def test_run_js_does_not_flood_a_model(api):
    code = "for (let i = 0; i < 5000; i++) console.log('line', i); return '≤'.repeat(1e5)"
    result = Agent(api).ok("run_js", code=code)
    assert (result["result"], result["truncated"]) == ("≤" * 10_000, True)
    assert result["logs"][0].endswith("earlier lines are left out")
    assert result["logs"][-1] == "[log] line 4999"
    assert len(json.dumps(result["logs"])) < 20_000


def test_the_command_prints_the_result_apart_from_the_logs(cli, tmp_path):
    (script := tmp_path / "a.js").write_text(
        "console.log('working'); emit('note'); return {a: 0.1}"
    )
    assert cli.run("js", script) == (b'note\n{"a":0.1}\n', b"[log] working\n")
    assert cli("js", "-", input=b"return 'text'") == "text\n"
    assert json.loads(cli("js", "--json", "-e", "return 1")) == {"result": 1, "logs": []}


def test_the_command_tells_a_scripts_failure_from_its_own(cli, tmp_path):
    assert cli.run("js", "-e", "throw 'no'", status=1) == (b"", b"no\n")
    assert b"after 1000ms" in cli.run("js", "--timeout", "1s", "-e", "for (;;);", status=1)[1]
    assert "--eval" in cli.fails("js")
    assert "no such file" in cli.fails("js", tmp_path / "none.js")
