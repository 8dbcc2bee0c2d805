"""The server's own log: its formats, requests' ids, and what must never be in it."""

import json
from urllib.parse import parse_qs, urlsplit
from urllib.request import urlopen

from e2b import Secret
from helpers import create, create_on, new_key, sdk_options
from previews import by_host, start_site
from raw import Client
from waiting import wait_for


def entries(server):
    return [json.loads(line) for line in server.log().splitlines()]


def entry_for(server, reply):
    def find():
        wanted = reply.headers["X-Request-Id"]
        return [
            each
            for each in entries(server)
            if each.get("request_id") == wanted and "status" in each
        ]

    (entry,) = wait_for(find, "the request's line")
    return entry


def test_a_failed_request_is_found_by_the_id_in_its_reply(own):
    good, bad = own.api.get("/v2/sandboxes"), own.api.get("/sandboxes/missing")
    wait_for(lambda: bad.headers["X-Request-Id"] in own.log(), "the request's line")
    line = own.log().splitlines()[-1]
    assert " info: request method=GET route=/sandboxes/{id} status=404 duration_ms=" in line
    assert " tenant=default key=" in line
    assert good.headers["X-Request-Id"] not in own.log()


def test_strangers_cannot_flood_it_or_choose_an_id(own):
    stranger = Client(own.url, {"X-Request-Id": "chosen"})
    ids = {stranger.get("/v2/sandboxes").headers["X-Request-Id"] for _ in range(50)}
    assert len(ids) == 50
    own.stop()
    assert own.log().count("status=401") == 30


def test_requests_can_be_left_out(make_server):
    server = make_server(log={"requests": "none"})
    server.api.get("/sandboxes/missing").expect(404)
    server.stop()
    assert "request_id" not in server.log()


def test_as_json_every_line_parses_and_one_made_for_a_request_has_its_id(make_server):
    server = make_server(log={"format": "json", "requests": "all"}, storage={"driver": "directory"})
    created = server.api.post("/v2/sandboxes", {"templateID": "base"})
    entry = entry_for(server, created)
    assert entry.pop("duration_ms") >= 0
    assert entry.pop("time").endswith("Z")
    assert entry == {
        "level": "info",
        "message": "request",
        "method": "POST",
        "route": "/v2/sandboxes",
        "status": 201,
        "tenant": "default",
        "key": server.api.get("/v1/whoami").json()["id"],
        "sandbox": created.json()["sandboxID"],
        "request_id": created.headers["X-Request-Id"],
    }

    odd = [{"name": 'quote " slash \\ line \n'}]
    reply = server.api.post("/v1/js/execute", {"code": "return 1", "tools": odd})
    wanted = reply.headers["X-Request-Id"]
    assert any(e.get("request_id") == wanted and "quote" in e["message"] for e in entries(server))
    server.stop()
    assert {"warning", "info"} <= {each["level"] for each in entries(server)}


def test_with_every_request_logged_it_has_no_secret(make_server):
    server = make_server(log={"requests": "all"})
    key = new_key(server, "alice")["key"]
    Secret.create("token", "stored-value", **sdk_options(server, key))
    sandbox = create_on(server, key, envs={"NAME": "variable-value"})
    sandbox.commands.run("echo command-text >private-name")
    link = sandbox.download_url("private-name").replace(sandbox.get_host(49983), server.listen)
    assert urlopen(link).read() == b"command-text\n"
    server.api.with_key("mistyped-key").get("/v2/sandboxes").expect(401)
    template = server.api.post("/v3/templates", {"name": "t"}).expect(202)["templateID"]
    upload = urlsplit(server.api.get(f"/templates/{template}/files/{'a' * 64}").json()["url"]).path
    server.api.request("PUT", upload, body=b"x")
    token = (
        server.api.with_key(key).get(f"/sandboxes/{sandbox.sandbox_id}").json()["envdAccessToken"]
    )
    server.stop()

    log = server.log()
    assert "route=/files status=200" in log
    assert "route=/v1/uploads/{link}" in log
    signature = parse_qs(urlsplit(link).query)["signature"][0]
    hidden = [key, server.operator_key, token, signature[3:15], upload.rpartition("/")[2]]
    hidden += ["stored-value", "variable-value", "command-text", "private-name", "mistyped-key"]
    assert [each for each in hidden if each in log] == []


def test_a_previews_reply_is_left_as_its_server_made_it(server, api):
    sandbox, envd = create(api)
    start_site(envd)
    assert "X-Request-Id" not in by_host(server, sandbox).get("/").headers
    assert envd.get("/envs").headers["X-Request-Id"]
