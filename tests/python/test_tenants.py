"""Keys, and the walls between tenants."""

import re
import time

import pytest
from e2b import AuthenticationException, Sandbox
from helpers import (
    FILESYSTEM,
    OCTET_STREAM,
    PROCESS,
    create,
    epoch,
    is_running,
    listed_ids,
    new_key,
    refusal,
)
from raw import STREAM_HEADERS, frame
from waiting import wait_for

SANDBOX_ROUTES = [
    ("GET", "/sandboxes/{}"),
    ("POST", "/sandboxes/{}/connect"),
    ("POST", "/v2/sandboxes/{}/connect"),
    ("POST", "/sandboxes/{}/timeout"),
    ("POST", "/sandboxes/{}/resume"),
    ("POST", "/sandboxes/{}/pause"),
    ("PUT", "/sandboxes/{}/paused-retention"),
    ("POST", "/sandboxes/{}/fork"),
    ("POST", "/sandboxes/{}/snapshots"),
    ("GET", "/sandboxes/{}/metrics"),
    ("GET", "/sandboxes/{}/logs"),
    ("DELETE", "/sandboxes/{}"),
]
OPERATOR_ROUTES = [
    ("GET", "/v1/keys"),
    ("POST", "/v1/keys"),
    ("DELETE", "/v1/keys/default"),
    ("GET", "/v1/tenants"),
    ("POST", "/v1/tenants/any/block"),
    ("POST", "/v1/tenants/any/unblock"),
    ("DELETE", "/v1/tenants/any"),
]
OTHER_ROUTES = [
    ("POST", "/sandboxes"),
    ("POST", "/v2/sandboxes"),
    ("GET", "/v2/sandboxes"),
    ("GET", "/v1/ended-sandboxes"),
    ("GET", "/snapshots"),
    ("GET", "/templates/aliases/base"),
    ("DELETE", "/templates/any"),
]

PROCESS_RPCS = ["List", "SendInput", "CloseStdin", "SendSignal", "Update"]
FILE_RPCS = ["Stat", "MakeDir", "Move", "Remove", "ListDir"]
WATCHER_RPCS = ["CreateWatcher", "GetWatcherEvents", "RemoveWatcher"]
STREAMS = [PROCESS + "Start", PROCESS + "Connect", PROCESS + "StreamInput", FILESYSTEM + "WatchDir"]


def call(client, method, path):
    body = {"timeout": 900} if path.endswith("/timeout") else {}
    return client.request(method, path, body if method in ("POST", "PUT") else None)


def works(server, key):
    status = server.api.with_key(key).get("/v2/sandboxes").status
    assert status in (200, 401)
    return status == 200


@pytest.mark.parametrize(("method", "route"), SANDBOX_ROUTES)
def test_another_tenants_sandbox_looks_like_one_that_never_was(server, api, method, route):
    sandbox_id, _ = create(api)
    never = sandbox_id[:-4] + "0000"
    before = api.get(f"/sandboxes/{sandbox_id}").expect(200)
    for outsider in (server.api, server.operator):
        hidden = refusal(call(outsider, method, route.format(sandbox_id)), 404)
        absent = refusal(call(outsider, method, route.format(never)), 404)
        assert hidden == absent.replace(never, sandbox_id)
    assert api.get(f"/sandboxes/{sandbox_id}").expect(200) == before
    assert call(api, method, route.format(sandbox_id)).status in (200, 201, 204)


def test_a_list_holds_only_the_tenants_own(sandbox, api):
    sandbox_id, _ = create(api)
    assert listed_ids(api) == [sandbox_id]


def test_tenants_do_not_share_idempotency_keys(make_sandbox, api):
    theirs = make_sandbox(idempotency_key="popular")
    ours, _ = create(api.with_headers({"Idempotency-Key": "popular"}))
    assert ours != theirs.sandbox_id


def test_only_its_own_token_opens_a_sandbox(api):
    sandbox_id, envd = create(api)
    token = envd.headers["X-Access-Token"]
    neighbours = create(api)[1].headers["X-Access-Token"]
    unary = [PROCESS + name for name in PROCESS_RPCS]
    unary += [FILESYSTEM + name for name in FILE_RPCS + WATCHER_RPCS]
    for wrong in (None, "", token[:-1], token + "0", neighbours, api.headers["X-API-Key"]):
        intruder = api.inside(sandbox_id, wrong)
        replies = [intruder.post(path, {}) for path in unary]
        replies += [intruder.post(path, body=frame({}), headers=STREAM_HEADERS) for path in STREAMS]
        replies += [intruder.get("/envs"), intruder.get("/files?path=/etc/hosts")]
        replies += [intruder.post("/files?path=note", body=b"x", headers=OCTET_STREAM)]
        assert {reply.status for reply in replies} == {401}
        assert is_running(intruder)
    assert envd.get("/files?path=/etc/hosts").status == 200


@pytest.mark.parametrize(("method", "route"), SANDBOX_ROUTES + OPERATOR_ROUTES + OTHER_ROUTES)
def test_every_route_refuses_a_bad_key(server, method, route):
    for key in (None, "", "e2b_" + "0" * 40, server.key[:-1], server.key + "0", server.key.upper()):
        refusal(call(server.api.with_key(key), method, route.format("any")), 401)


def test_the_sdk_reports_a_bad_key(server):
    with pytest.raises(AuthenticationException):
        Sandbox.create(api_key="e2b_" + "0" * 40)


def test_a_key_may_be_sent_as_a_bearer_token(server):
    keyless = server.api.with_key(None)
    keyless.get("/v2/sandboxes", headers={"Authorization": f"Bearer {server.key}"}).expect(200)
    refusal(keyless.get("/v2/sandboxes", headers={"Authorization": "Bearer wrong"}), 401)


@pytest.mark.parametrize(("method", "route"), OPERATOR_ROUTES)
def test_an_ordinary_key_is_forbidden_to_operate_but_not_called_bad(server, method, route):
    assert "operator" in refusal(call(server.api, method, route), 403)


def test_a_key_is_shown_once(server):
    made = new_key(server, "shown-once")
    key = made.pop("key")
    assert re.fullmatch("e2b_[0-9a-f]{40}", key)
    assert (made["name"], made["tenant"]) == ("shown-once", "shown-once")
    assert (made["operator"], made["expires_at"]) == (False, None)
    assert epoch(made["created_at"]) == pytest.approx(time.time(), abs=30)

    listing = server.operator.get("/v1/keys")
    assert made in listing.expect(200)
    assert key.encode() not in listing.body


def test_a_new_key_is_a_new_tenant_unless_it_names_one(server):
    first = new_key(server, "twin")
    namesake = new_key(server, "twin")
    colleague = new_key(server, "colleague", tenant=first["tenant"])
    sandbox_id, _ = create(server.api.with_key(first["key"]))
    assert listed_ids(server.api.with_key(namesake["key"])) == []
    server.api.with_key(colleague["key"]).delete(f"/sandboxes/{sandbox_id}").expect(204)


def test_a_key_called_default_does_not_join_the_default_tenant(server, sandbox):
    made = new_key(server, "default")
    assert listed_ids(server.api.with_key(made["key"])) == []
    server.operator.delete(f"/v1/keys/{made['id']}").expect(204)


def test_a_key_is_deleted_by_id_or_by_an_unambiguous_name(server):
    first, second = new_key(server, "doomed"), new_key(server, "doomed")
    refusal(server.operator.delete("/v1/keys/doomed"), 409)
    server.operator.delete(f"/v1/keys/{first['id']}").expect(204)
    assert (works(server, first["key"]), works(server, second["key"])) == (False, True)
    server.operator.delete("/v1/keys/doomed").expect(204)
    assert not works(server, second["key"])
    refusal(server.operator.delete("/v1/keys/doomed"), 404)


def test_a_key_expires(server):
    made = new_key(server, "brief", ttl_seconds=2)
    assert epoch(made["expires_at"]) - epoch(made["created_at"]) == pytest.approx(2, abs=0.1)
    assert works(server, made["key"])
    wait_for(lambda: not works(server, made["key"]), "the key to expire")
    assert time.time() >= epoch(made["expires_at"])


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("name", None),
        ("name", ""),
        ("name", "x" * 1000),
        ("name", "two\nlines"),
        ("tenant", 7),
        ("ttl_seconds", 0),
        ("ttl_seconds", 2**62),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_request_for_a_key_is_refused_by_name(server, field, value):
    assert field in refusal(server.operator.post("/v1/keys", {"name": "fine", field: value}), 400)


def test_deleting_one_of_the_first_keys_replaces_it(make_server):
    server = make_server()
    sandbox_id, _ = create(server.api)
    old_keys = server.key, server.operator_key
    for name in ("default", "operator"):
        server.operator.delete(f"/v1/keys/{name}").expect(204)
    assert not any(works(server, key) for key in old_keys)
    assert listed_ids(server.api) == listed_ids(server.operator) == [sandbox_id]
    assert len(server.operator.get("/v1/keys").expect(200)) == 2


def test_keys_and_their_deletion_survive_a_crash(make_server):
    server = make_server()
    first_keys = [server.key, server.operator_key]
    kept, deleted = new_key(server, "kept", ttl_seconds=900), new_key(server, "deleted")
    server.operator.delete("/v1/keys/deleted").expect(204)
    listing = server.operator.get("/v1/keys").expect(200)

    server.kill()
    server.start()
    assert [server.key, server.operator_key] == first_keys
    assert server.operator.get("/v1/keys").expect(200) == listing
    assert (works(server, kept["key"]), works(server, deleted["key"])) == (True, False)
