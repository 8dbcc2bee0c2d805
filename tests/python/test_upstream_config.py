"""Where upstream servers come from: the operator's file, and the API."""

import json

import pytest
from helpers import refused_start, stored_bytes
from upstream_fixtures import Caller, Hub
from upstream_stand_in import Site

pytest_plugins = ["upstream_fixtures"]

URL = "http://127.0.0.1:1/mcp"
WEB = {"url": URL}
PROGRAM = {"command": "true"}
CLIENT = {"mode": "clientCredentials", "tokenUrl": URL, "clientId": "me"}


@pytest.fixture
def stopped(loopback_only):
    made = Hub()
    yield made
    made.close()


def test_the_common_spelling_is_taken_as_windows_saves_it(hub):
    servers = {
        "Plain Words": {"command": "npx", "args": ["-y", "x"], "env": {}, "cwd": "/tmp"},
        "typed": {"type": "stdio", "command": "x", "disabled": True},
        "web": {"url": URL, "headers": {"X-A": "b"}, "disabled": False},
        "streaming": {"type": "streamable-http", "url": URL},
        "electric": {"transport": "http", "url": URL, "auth": {"mode": "none"}, "timeoutMs": 5},
    }
    text = json.dumps({"mcpServers": servers}, indent=2).replace("\n", "\r\n")
    assert "5 MCP servers" in hub.write(text.encode("utf-8-sig"))
    assert [(s["name"], s["transport"], s["state"]) for s in hub.servers().values()] == [
        ("Plain Words", "stdio", "idle"),
        ("typed", "stdio", "disabled"),
        ("web", "http", "idle"),
        ("streaming", "http", "idle"),
        ("electric", "http", "idle"),
    ]
    hub.use()


@pytest.mark.parametrize(
    ("name", "entry", "key", "words"),
    [
        ("b", WEB | {"timeout": 5}, "timeout", 'no key "timeout"'),
        ("b", WEB | {"args": []}, "args", "only for a stdio server"),
        ("b", PROGRAM | WEB, "url", "only for an HTTP server"),
        ("b", WEB | {"type": "sse"}, "type", "old SSE transport"),
        ("b", WEB | {"transport": "ws"}, "transport", "http or stdio"),
        ("b", WEB | {"timeoutMs": 600001}, "timeoutMs", "from 1 to 600000"),
        ("b", WEB | {"tenants": "ann"}, "tenants", "array of names"),
        ("b", WEB | {"tenants": ["*"]}, "tenants", "with no array"),
        ("b", WEB | {"headers": {"A": "1", "B": "x\ny"}}, "B", "line break"),
        ("b", WEB | {"headers": {"Host": "x"}}, "Host", "sets the header"),
        ("b", WEB | {"auth": {"mode": "authorizationCode"}}, "mode", "authorizationCode needs a"),
        ("b", WEB | {"auth": {"mode": "apiKey", "valueRef": "x"}}, "valueRef", '"valueRef"'),
        ("b", WEB | {"auth": CLIENT}, "auth", '"clientSecret" is missing'),
        ("b", {"url": "ftp://x"}, "url", "must be like https"),
        ("b", {"url": "https://me:password@x/"}, "url", "cannot hold a user"),
        ("b", {}, "b", '"url" is missing'),
        ("b", [], "b", "must be an object"),
        ("b", PROGRAM | {"args": [1]}, "args", "array of strings"),
        ("b", PROGRAM | {"env": {"A": 1}}, "env", "values are strings"),
        ("b", PROGRAM | {"auth": {"mode": "apiKey"}}, "mode", 'credentials in "env"'),
        ("b", PROGRAM | {"mounts": ["here"]}, "mounts", "absolute"),
        ("b", PROGRAM | {"net": ["not a host"]}, "net", '"net"'),
        ("b", PROGRAM | {"sandbox": False, "net": "none"}, "net", "needs a sandbox"),
        ("b", PROGRAM | {"sandbox": False}, "sandbox", "only the file"),
        ("b", PROGRAM | {"template": "own", "tenants": "*"}, "template", "a built-in template"),
        ("hutch", WEB, "hutch", "reserved"),
        ("a.b", WEB, "a.b", "no dot"),
        ("first__b", WEB, "first__b", 'same names as those of "first"'),
        ("first_", WEB, "first_", 'same names as those of "first"'),
    ],
)
def test_a_mistake_is_named_with_its_line(hub, name, entry, key, words):
    first = WEB | {"headers": {"b": 'a "b": {,'}, "auth": {"mode": "none"}}
    text = json.dumps({"servers": {"first": first, name: entry, "last": first}}, indent=1)
    lines = text.splitlines()
    start = next(i for i, line in enumerate(lines) if line.startswith(f'  "{name}":'))
    line = next(i for i in range(start, len(lines)) if f'"{key}":' in lines[i]) + 1
    if "needs a sandbox" in words:
        message = hub.write(text)
    else:
        message = hub.operator.request("PUT", "/v1/mcp-servers", body=text).expect(400)["message"]
    assert f'line {line}: the server "{name}": ' in message
    assert words in message
    assert hub.servers() == {}


def test_a_bad_file_keeps_the_old_set(hub):
    hub.use(old=WEB)
    for text, words in [
        ('{"servers": {\n"a": {"key": "top-secret\n}}}', "line 2: malformed JSON"),
        ('{"servers": {"a": {},\n\n"a": {}}}', "line 3: malformed JSON at column 3: duplicate"),
        ('{"servers": {},\n"inputs": []}', 'line 2: there is no key "inputs"'),
        ("{}".encode("utf-16"), "save it as UTF-8"),
        ('{"servers": {},}', "no comments, trailing commas"),
        ("", "line 1"),
    ]:
        assert words in hub.write(text)
        assert list(hub.servers()) == ["old"]
    assert "top-secret" not in hub.log()
    hub.use()


def test_every_way_of_changing_the_file_is_noticed(hub):
    def text(name):
        return json.dumps({"servers": {name: WEB}})

    def point(link, target):
        (hub.directory / "link").symlink_to(target)
        (hub.directory / "link").rename(link)

    for name in "one", "two":
        (hub.directory / name).mkdir()
        (hub.directory / name / "mcp.json").write_text(text(name))
    current = hub.directory / "current"
    point(current, "one")

    for change, names in [
        (lambda: hub.file.write_text(text("aaa")), ["aaa"]),
        (lambda: hub.file.write_text(text("bbb")), ["bbb"]),
        (lambda: point(hub.file, "current/mcp.json"), ["one"]),
        (lambda: point(current, "two"), ["two"]),
        (hub.file.unlink, []),
    ]:
        hub.reload(change)
        assert list(hub.servers()) == names


def test_only_an_entry_that_has_changed_reconnects(hub):
    def identities():
        return [Caller(hub.api, name).ok("facts")["identity"] for name in ("same", "changed")]

    hub.use(same=hub.stand_in(), changed=hub.stand_in(env={"A": "1"}))
    before = identities()
    hub.use(changed=hub.stand_in(env={"A": "2"}), same=hub.stand_in())
    after = identities()
    assert (after[0] == before[0], after[1] == before[1]) == (True, False)

    hub.use(same=hub.stand_in(disabled=True))
    assert Caller(hub.api, "same").tools() == []
    hub.use()


def test_the_file_wins_a_clash(hub):
    def sources():
        return {name: server["source"] for name, server in hub.servers().items()}

    hub.put(both=PROGRAM, own=WEB).expect(200)
    hub.use(both=WEB)
    assert sources() == {"both": "file", "own": "api"}
    hub.use()
    assert sources() == {"both": "api", "own": "api"}
    hub.put().expect(200)


def test_only_the_operator_replaces_the_list(hub):
    assert hub.api.request("PUT", "/v1/mcp-servers", {"servers": {"a": WEB}}).status == 403
    assert hub.api.with_key(None).get("/v1/mcp-servers").status == 401
    assert hub.operator.request("PUT", "/v1/mcp-servers").status == 400
    assert hub.servers() == {}


def test_only_the_file_expands_variables_and_the_apis_list_is_kept_sealed(stopped):
    hub = stopped
    hub.environment["FROM_OUTSIDE"] = "outside-value"
    headers = {"X-A": "<${env:FROM_OUTSIDE}${env:NOT_SET}>", "X-Key": "stored-credential"}
    with Site() as site:
        entry = {"url": site.url, "headers": headers}
        hub.file.write_text(json.dumps({"servers": {"filed": entry}}))
        hub.start()
        hub.put(put=entry).expect(200)
        hub.restart()
        assert Caller(hub.api, "put").ok("facts")["headers"]["X-A"] == headers["X-A"]
        assert Caller(hub.api, "filed").ok("facts")["headers"]["X-A"] == "<[secret]>"
        assert site.seen[-1]["X-A"] == "<outside-value>"
    assert "NOT_SET, which is not set" in hub.log()
    assert b"stored-credential" not in stored_bytes(hub)


def test_a_file_that_is_bad_or_unreadable_stops_the_start(stopped):
    stopped.file.write_text('{"servers":\n{"a": {"comand": "x"}}}')
    assert f'{stopped.file}: line 2: the server "a": there is no key "comand"' in refused_start(
        stopped
    )
    stopped.file.write_text("{}")
    stopped.file.chmod(0o600)
    assert "the user hutch, who may not read it: run `chgrp" in refused_start(stopped)


def test_no_file_is_read_unless_it_is_named(stopped):
    stopped.file.write_text(json.dumps({"servers": {"a": WEB}}))
    del stopped.settings["upstream"]
    assert stopped.start().servers() == {}
