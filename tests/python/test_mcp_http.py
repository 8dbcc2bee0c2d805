"""What the specification demands of /mcp, in requests that no official client would send."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp_calls import Agent, tool_result
from mcp_messages import (
    LEGACY,
    META,
    MODERN,
    Lingerer,
    initialize,
    modern,
    notification,
    request,
    run,
    tool_call,
    with_meta,
)

PING = request(7, "ping")
LISTING = tool_call(7, "sandbox_list")
ACCEPT = {"Accept": "application/json, text/event-stream"}


def headers_for(message):
    return ACCEPT | {
        "MCP-Protocol-Version": message["params"]["_meta"][f"{META}protocolVersion"],
        "Mcp-Method": message["method"],
        "Mcp-Name": message["params"].get("name"),
    }


def post_modern(api, message, headers=None, version=MODERN):
    message = modern(message, version)
    return api.post("/mcp", message, headers=headers_for(message) | (headers or {}))


def error_of(reply, status, id=7):
    answer = reply.expect(status)
    assert (answer["jsonrpc"], answer["id"]) == ("2.0", id)
    return answer["error"]


def session(api):
    """A client that has shaken hands."""
    return api.with_headers(
        {"Mcp-Session-Id": api.post("/mcp", initialize()).headers["Mcp-Session-Id"]}
    )


def events(response):
    return (json.loads(line[5:]) for line in response if line.startswith(b"data:"))


@pytest.mark.parametrize("asked", [*LEGACY, MODERN, "1999-01-01", None])
def test_initialize_agrees_to_an_earlier_revision_or_offers_the_last(server, asked):
    result = server.api.post("/mcp", initialize(asked)).expect(200)["result"]
    assert result["protocolVersion"] == (asked if asked in LEGACY else LEGACY[0])
    assert result["capabilities"] == {"tools": {}}
    assert "resultType" not in result


def test_discovery_lists_the_revisions_and_makes_no_session_or_sandbox(api):
    reply = post_modern(api, request(7, "server/discover"), {"Mcp-Session-Id": "ignored"})
    result = reply.expect(200)["result"]
    assert result["supportedVersions"] == [MODERN, *LEGACY]
    assert result["resultType"] == "complete"
    assert result["_meta"][f"{META}serverInfo"]["name"] == "hutch"
    assert "Mcp-Session-Id" not in reply.headers
    assert api.get("/v2/sandboxes").expect(200) == []


def test_an_unsupported_revision_is_refused_with_those_that_are(server):
    in_header = server.api.post("/mcp", PING, headers={"MCP-Protocol-Version": "2099-01-01"})
    for reply in in_header, post_modern(server.api, LISTING, version="2099-01-01"):
        error = error_of(reply, 400)
        assert error["code"] == -32022
        assert error["data"] == {"supported": [MODERN, *LEGACY], "requested": "2099-01-01"}


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("MCP-Protocol-Version", None),
        ("MCP-Protocol-Version", LEGACY[0]),
        ("Mcp-Method", None),
        ("Mcp-Method", "Tools/Call"),
        ("Mcp-Name", None),
        ("Mcp-Name", "sandbox_list"),
        ("Mcp-Name", "=?base64?!!!?="),
        ("Mcp-Name", "=?BASE64?c2FuZGJveF9ydW4=?="),
        ("Mcp-Name", "=?base64?c2FuZGJveF9ydW4AeA==?="),  # The name, a NUL and more.
    ],
)
def test_a_header_that_differs_from_the_body_stops_the_call(api, header, value):
    assert error_of(post_modern(api, run(7, "true"), {header: value}), 400)["code"] == -32020
    assert api.get("/v2/sandboxes").expect(200) == []


def test_a_name_may_come_in_base64(api):
    reply = post_modern(api, LISTING, {"Mcp-Name": "=?base64?c2FuZGJveF9saXN0?="})
    assert tool_result(reply.expect(200)["result"])["sandboxes"] == []


@pytest.mark.parametrize("missing", ["protocolVersion", "clientCapabilities"])
def test_a_modern_request_needs_its_metadata(server, missing):
    message = modern(LISTING)
    headers = headers_for(message)
    del message["params"]["_meta"][META + missing]
    assert error_of(server.api.post("/mcp", message, headers=headers), 400)["code"] == -32602


def test_an_unknown_method_is_404_only_where_that_cannot_mean_a_lost_session(server):
    for method in "resources/list", "ping", "initialize":
        assert error_of(post_modern(server.api, request(7, method)), 404)["code"] == -32601
    for method in "resources/list", "server/discover":
        assert error_of(server.api.post("/mcp", request(7, method)), 200)["code"] == -32601


@pytest.mark.parametrize(
    "params", [{}, {"name": "nothing"}, {"name": 1}, {"name": "sandbox_list", "arguments": []}]
)
def test_a_call_of_no_tool_has_invalid_params(server, params):
    reply = server.api.post("/mcp", request(7, "tools/call", **params))
    assert error_of(reply, 200)["code"] == -32602


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"", -32700),
        (b"{", -32700),
        (b'{"jsonrpc":"2.0","id":1,"method":"ping"} x', -32700),
        (b'{"jsonrpc":"2.0","id":1,"method":"ping"},"more":1', -32700),
        (b'1,"":{"jsonrpc":"2.0","id":1,"method":"ping"}', -32700),
        (b'[{"jsonrpc":"2.0","id":1,"method":"ping"}],"more":1', -32700),
        (b"[" * 10000 + b"]" * 10000, -32700),
        (b"null", -32600),
        (b"[]", -32600),
        (b'{"method":"ping"}', -32600),
        (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600),
    ],
    ids=lambda value: str(value)[:60],
)
def test_what_is_not_json_rpc_is_refused(server, body, code):
    assert error_of(server.api.post("/mcp", body=body), 400, None)["code"] == code


@pytest.mark.parametrize("id", [0, -1, 2**53, "", "é"])
def test_an_id_comes_back_as_it_was(server, id):
    assert server.api.post("/mcp", request(id, "ping")).expect(200)["id"] == id


def test_notifications_and_responses_are_accepted_without_a_body(server):
    response = {"jsonrpc": "2.0", "id": 1, "result": {}}
    for message in notification("initialized"), notification("cancelled"), response, [response]:
        assert server.api.post("/mcp", message).expect(202) is None


def test_a_batch_is_answered_in_the_revision_that_has_them(server):
    batch = [request(1, "ping"), notification("initialized"), 5, request(2, "nothing")]
    reply = server.api.post("/mcp", batch, headers={"MCP-Protocol-Version": "2025-03-26"})
    outcomes = [(each["id"], each.get("error", {}).get("code")) for each in reply.expect(200)]
    assert outcomes == [(1, None), (None, -32600), (2, -32601)]


def test_other_batches_are_refused(server):
    for batch, headers in [
        ([modern(LISTING)], headers_for(modern(LISTING))),
        ([PING], {"MCP-Protocol-Version": "2025-06-18"}),
        ([initialize()], {}),
        ([PING] * 33, {}),
    ]:
        error = error_of(server.api.post("/mcp", batch, headers=headers), 400, None)
        assert error["code"] == -32600 and "batch" in error["message"]


def test_only_local_and_listed_origins_may_call(make_server):
    server = make_server(mcp={"origins": ["https://app.example"]})
    allowed = [None, server.url, "http://localhost:5173", "http://[::1]", "https://app.example"]
    refused = [
        *("null", "https://other.example", "http://app.example", "https://app.example:8443"),
        *("http://localhost.example", "http://127.0.0.1.example", "http://localhost:80.example"),
        "http://3000-abc.localhost:7749",  # A sandbox's preview.
    ]
    for origin in allowed + refused:
        reply = server.api.post("/mcp", PING, headers={"Origin": origin})
        assert reply.status == (200 if origin in allowed else 403), origin


@pytest.mark.parametrize("method", ["GET", "DELETE"])
def test_there_is_no_standing_stream_and_no_session_to_end(server, method):
    reply = session(server.api).request(method, "/mcp", headers=ACCEPT)
    assert (reply.status, reply.headers["Allow"]) == (405, "POST")


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("path", ["/sse", "/mcp/sse"])
def test_the_older_transport_is_refused(server, method, path):
    assert server.api.request(method, path, headers=ACCEPT).status == 404


def test_a_key_is_needed_in_either_header(server):
    keyless = server.api.with_key(None)
    for headers in {}, {"X-API-Key": "e2b_00"}, {"Authorization": "Bearer e2b_00"}:
        reply = keyless.post("/mcp", PING, headers=headers)
        assert error_of(reply, 401, None)["message"]
        assert reply.headers["WWW-Authenticate"] == "Bearer"
    keyless.post("/mcp", PING, headers={"Authorization": f"Bearer {server.key}"}).expect(200)


@pytest.mark.parametrize(
    ("query", "status", "complaint"),
    [
        ("kye=a", 400, "kye"),
        ("key=", 400, "empty"),
        ("key=%ff", 400, "UTF-8"),
        ("key=" + "k" * 5000, 400, "a key has up to"),
        ("create=maybe", 400, "auto, explicit or never"),
        ("persistent=yes", 400, "true or false"),
        ("profile=nothing", 400, "profile"),
        ("net=a,,b", 400, "net"),
        ("mount=/srv", 403, "operator"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_query_is_explained(api, query, status, complaint):
    assert complaint in error_of(api.post(f"/mcp?{query}", PING), status)["message"]


@pytest.mark.parametrize("chatter", ["", "yes & "], ids=["quiet", "flooding"])
def test_progress_rises_until_hanging_up_kills_the_command(api, chatter):
    lingerer = Lingerer(Agent(api))
    message = modern(with_meta(run(7, chatter + lingerer.code), {"progressToken": 5}))
    with api.open("POST", "/mcp", message, headers=headers_for(message)) as response:
        assert response.headers.get_content_type() == "text/event-stream"
        stream = events(response)
        first, second = next(stream)["params"], next(stream)["params"]
        assert first["progressToken"] == 5 and second["progress"] > first["progress"]
        assert lingerer.is_running()
    lingerer.wait_until_killed()


def test_a_slow_call_is_plain_json_unless_progress_is_both_asked_for_and_acceptable(api):
    slow = run(7, "sleep 1.2")
    for message, headers in (slow, ACCEPT), (with_meta(slow, {"progressToken": 5}), {}):
        assert "result" in api.post("/mcp", message, headers=headers).expect(200)


@pytest.mark.concurrent
def test_a_cancellation_reaches_only_the_call_of_the_session_that_sent_it(server, api):
    clients = {"mine": session(api), "theirs": session(api), "sessionless": api}
    lingerers = {name: Lingerer(Agent(api), name) for name in clients}
    cancel = notification("cancelled", requestId=7)
    with ThreadPoolExecutor() as pool:
        replies = {
            name: pool.submit(client.post, "/mcp", run(7, lingerers[name].code))
            for name, client in clients.items()
        }
        for lingerer in lingerers.values():
            lingerer.wait_until_running()
        for stranger in api, session(api), clients["theirs"].with_key(server.key):
            stranger.post("/mcp", cancel).expect(202)
        clients["mine"].post("/mcp", cancel).expect(202)
        lingerers["mine"].wait_until_killed()
        assert replies["mine"].result().body == b""
        for name in "theirs", "sessionless":
            lingerers[name].release()
            result = tool_result(replies[name].result().expect(200)["result"])
            assert result["output"] == f"released {name}\n"
