"""Upstream servers over HTTP: credentials, sessions, redirects, TLS and the proxy."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from socket import create_connection
from urllib.parse import parse_qsl

import pytest
from stand_in_servers import Listener, splice
from stand_ins import Authority
from upstream_fixtures import Caller, Hub
from upstream_stand_in import Site
from waiting import wait_for

pytest_plugins = ["upstream_fixtures"]

SECRET = 'very "secret"/+'


@pytest.fixture
def site(loopback_only):
    with Site() as made:
        yield made


@pytest.fixture
def connect(hub):
    def make(site, **entry):
        hub.put(up={"url": site.url, **entry}).expect(200)
        return Caller(hub.api)

    yield make
    hub.put().expect(200)


def last_error(hub):
    assert Caller(hub.api).tools() == []
    return wait_for(lambda: hub.servers()["up"]["lastError"], "the failure")


def answering(status, body=b"", headers=()):
    return lambda post: post.reply(status, body, headers) or True


class Issuer:
    """Gives out tokens at /token, and refuses other requests that lack the latest."""

    def __init__(self, site, *, takes_header=True, life_s=3600):
        self.takes_header, self.life_s = takes_header, life_s
        self.forms, self.valid = [], None
        token_url = site.url.replace("/mcp", "/token")
        self.auth = {"mode": "clientCredentials", "tokenUrl": token_url}
        self.auth |= {"clientId": "me", "clientSecret": SECRET}
        site.intercept = self.intercept

    def intercept(self, post):
        given = post.headers.get("Authorization", "")
        if post.path != "/token":
            return given != f"Bearer {self.valid}" and answering(401)(post)
        form = dict(parse_qsl(post.body.decode()))
        pair = base64.b64decode(given.removeprefix("Basic ")).decode().replace(":", "=")
        client = {form.get("client_id"): form.get("client_secret")}
        if (dict(parse_qsl(pair)) if self.takes_header else client) != {"me": SECRET}:
            return answering(401, {"error": "invalid_client", "error_description": given})(post)
        self.forms.append(form)
        self.valid = f"token-number-{len(self.forms)}"
        return answering(200, {"access_token": self.valid, "expires_in": self.life_s})(post)


def test_keys_and_headers_are_sent_and_never_shown(connect, hub, site):
    auth = {"mode": "apiKey", "key": SECRET, "headerName": "X-Own", "valuePrefix": "Own "}
    headers = {"Authorization": "Bearer second-secret", "X-Team": "blue-team"}
    up = connect(site, url=f"{site.url}?api_key=third-secret", auth=auth, headers=headers)
    echoed = up.ok("facts")["headers"]
    assert site.seen[-1].items() >= {"X-Own": f"Own {SECRET}", **headers}.items()
    shown = {"X-Own": "Own [secret]", "Authorization": "[secret]", "X-Team": "blue-team"}
    assert echoed.items() >= shown.items()

    text = '{"id": ID, "result": {"content": [], "structuredContent": {"third-secret": 1}}}'
    assert up.result("raw", text=text)["structuredContent"] == {"[secret]": 1}
    text = '{"id": ID, "error": {"code": 1, "message": "PADDINGsecond-secret"}}'
    assert up.failure("raw", text=text, padding=392)["error"].endswith("x[secret] (error 1)")
    public = json.dumps(hub.servers(hub.operator)) + hub.log()
    assert not any(word in public for word in ("very", "second-", "third-"))


def test_a_key_that_is_refused_is_an_auth_failure(connect, hub, site):
    up = connect(site, auth={"mode": "apiKey", "key": SECRET})
    up.ok("facts")
    site.intercept = answering(401, SECRET.encode())
    failure = up.failure("facts")
    assert (failure["code"], failure.get("outcome")) == ("auth_unavailable", None)


@pytest.mark.concurrent
@pytest.mark.parametrize("takes_header", [True, False])
def test_a_token_is_fetched_once_and_replaced_when_refused(connect, site, takes_header):
    issuer = Issuer(site, takes_header=takes_header)
    up = connect(site, auth=issuer.auth | {"scopes": ["a", "b:c"], "audience": "them"})
    assert up.ok("facts")["headers"]["Authorization"] == "Bearer [secret]"
    (form,) = issuer.forms
    wanted = {"grant_type": "client_credentials", "scope": "a b:c", "audience": "them"}
    assert form.items() >= wanted.items()

    issuer.valid = None
    with ThreadPoolExecutor(8) as pool:
        assert len(list(pool.map(lambda who: up.ok("meet", who=who), range(8)))) == 8
    assert len(issuer.forms) == 2
    assert up.ok("echo", old="token-number-1") == {"old": "[secret]"}


def test_a_token_is_renewed_before_it_expires(connect, site):
    issuer = Issuer(site, life_s=1)
    up = connect(site, auth=issuer.auth)
    up.ok("facts")
    count = len(issuer.forms)
    wait_for(lambda: up.ok("facts") and len(issuer.forms) > count, "another token")


def test_an_issuers_refusal_is_reported_by_its_code(connect, hub, site):
    connect(site, auth=Issuer(site).auth | {"clientSecret": "the-wrong-one"})
    assert last_error(hub).endswith("answered with the status 401 and invalid_client")


@pytest.mark.parametrize("of_tokens", [False, True])
def test_no_redirect_is_followed(connect, hub, site, of_tokens):
    with Site() as elsewhere:
        auth = Issuer(site).auth if of_tokens else {"mode": "apiKey", "key": SECRET}
        site.intercept = answering(307, headers={"Location": elsewhere.url})
        connect(site, auth=auth)
        assert ("status 307" if of_tokens else "redirects") in last_error(hub)
        assert elsewhere.connections == 0


def test_an_expired_session_is_made_anew(connect, site):
    up = connect(site)
    first = up.ok("facts")["headers"]
    assert first["MCP-Protocol-Version"] == "2025-06-18"
    site.sessions.clear()
    assert up.ok("facts")["headers"]["Mcp-Session-Id"] != first["Mcp-Session-Id"]


@pytest.mark.parametrize("status", [None, 500])
def test_a_call_that_may_have_been_acted_on_is_not_sent_again(connect, site, status):
    up = connect(site)
    up.ok("facts")

    def hang_up(post):
        post.close_connection = True
        return True

    site.seen.clear()
    site.intercept = answering(status) if status else hang_up
    assert up.failure("facts")["outcome"] == "unknown"
    assert len(site.seen) == 1


def test_a_stream_that_the_server_ends_early_is_resumed(connect, site):
    up = connect(site)
    up.ok("facts")
    answers = {}

    def in_two_parts(post):
        if post.command == "GET":
            event = f"data: {answers[post.headers['Last-Event-ID']]}\r\r"
        else:
            result = {"content": [{"type": "text", "text": "42"}]}
            answers["e1"] = json.dumps({"id": json.loads(post.body)["id"], "result": result})
            event = "id: e1\nretry: 1\ndata:\n\n"
        return answering(200, event.encode(), {"Content-Type": "text/event-stream"})(post)

    site.intercept = in_two_parts
    assert up.ok("facts") == 42


def test_a_modern_request_repeats_its_parts_in_headers(connect):
    with Site("modern") as site:
        headers = connect(site).ok("facts", region="Zürich", deep={"count": 7})["headers"]
    assert "Mcp-Session-Id" not in headers
    wanted = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "facts"}
    wanted |= {"Mcp-Param-Region": "=?base64?WsO8cmljaA==?=", "Mcp-Param-Count": "7"}
    assert headers.items() >= wanted.items()


def test_calls_in_a_row_share_connections(connect, site):
    up = connect(site)
    for i in range(40):
        up.ok("echo", i=i)
    assert site.connections < 40


def test_a_server_that_fails_is_reported_and_tried_again(hub, site):
    site.intercept = answering(200, b"<html>")
    hub.put(up={"url": site.url}, down={"url": "http://127.0.0.1:1/mcp"}).expect(200)
    assert "other than a JSON object" in last_error(hub)
    assert "127.0.0.1:1" in hub.servers()["down"]["lastError"]
    site.intercept = lambda post: False
    wait_for(Caller(hub.api).tools, "it to be tried again")
    assert hub.servers()["up"]["state"] == "ready"
    hub.put().expect(200)


def test_the_operators_authority_and_proxy_are_used(loopback_only, connect, hub, tmp_path):
    authority, tunnels = Authority(tmp_path), []
    with Site(tls=authority.server_context("127.0.0.1", "far.invalid")) as site:
        connect(site)
        assert "is not trusted" in last_error(hub)

        def tunnel(client):
            tunnels.append(client.recv(4096).split()[1])
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with create_connection(site.server_address) as server:
                splice(client, server)

        with closing(Listener(tunnel, "127.0.0.1", 0)) as proxy:
            network = {"proxy": f"http://127.0.0.1:{proxy.port}"}
            with Hub(network=network | {"ca_certificates": str(authority.certificate)}) as own:
                own.put(near={"url": site.url}).expect(200)
                assert Caller(own.api, "near").ok("echo", a=1) == {"a": 1}
                assert tunnels == []
                own.put(far={"url": "https://far.invalid/mcp"}).expect(200)
                assert Caller(own.api, "far").ok("facts")["headers"]["Host"] == "far.invalid"
                assert set(tunnels) == {b"far.invalid:443"}
