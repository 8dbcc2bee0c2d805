"""Takes every kind of key through every route and tool. One that no table here has is a failure."""

import json
import re
import uuid
from types import SimpleNamespace

import pytest
from helpers import create
from js_fixtures import publish, result_of, tool
from mcp_calls import Agent
from rights_fixtures import HOUR, Team, grant
from routes import route_table, sources
from upstream_fixtures import Caller

pytest_plugins = ["upstream_fixtures"]

HOLDS = {"both": ["spawn", "manage"], "spawn": ["spawn"], "manage": ["manage"], "reader": []}
ANY = set(HOLDS)
WORK = {"both", "spawn", "manage"}
SPAWN = {"both", "spawn"}
MANAGE = {"both", "manage"}

# By who may call them, with the status that a body of {} and names of nothing then get.
ROUTES = {
    "GET /sandboxes": (ANY, 200),
    "GET /v2/sandboxes": (ANY, 200),
    "POST /sandboxes": (SPAWN, 201),
    "POST /v2/sandboxes": (SPAWN, 201),
    "GET /v1/ended-sandboxes": (ANY, 200),
    "GET /v1/sandboxes": (ANY, 200),
    "GET /v1/profiles": (ANY, 200),
    "GET /v1/whoami": (ANY, 200),
    "GET /snapshots": (ANY, 200),
    "GET /templates": (ANY, 200),
    "GET /v2/templates": (ANY, 200),
    "GET /v2/templates/{template}": (ANY, 404),
    "PATCH /v2/templates/{template}": (MANAGE, 404),
    "DELETE /templates/{template}": (MANAGE, 404),
    "GET /templates/aliases/{template}": (ANY, 404),
    "GET /templates/{template}/builds": (ANY, 404),
    "GET /templates/{template}/builds/{build}/status": (ANY, 404),
    "GET /templates/{template}/tags": (ANY, 404),
    "POST /templates/tags": (MANAGE, 400),
    "DELETE /templates/tags": (MANAGE, 400),
    "POST /v3/templates": (MANAGE, 400),
    "GET /templates/{template}/files/{hash}": (MANAGE, 404),
    "POST /v2/templates/{template}/builds/{build}": (MANAGE, 404),
    "GET /v1/templates/{name}": (ANY, 404),
    "POST /v1/templates/{name}/build": (WORK, 404),
    "GET /volumes": (ANY, 200),
    "POST /volumes": (MANAGE, 400),
    "GET /volumes/{volume}": (ANY, 404),
    "DELETE /volumes/{volume}": (MANAGE, 404),
    "GET /secrets": (ANY, 200),
    "POST /secrets": (MANAGE, 400),
    "GET /secrets/{secret}": (ANY, 404),
    "POST /secrets/{secret}": (MANAGE, 400),
    "DELETE /secrets/{secret}": (MANAGE, 404),
    "GET /v1/skills": (ANY, 200),
    "POST /v1/skills": (MANAGE, 400),
    "DELETE /v1/skills/{skill}": (MANAGE, 404),
    "GET /v1/artifacts": (ANY, 200),
    "GET /v1/artifacts/keys": (ANY, 200),
    "GET /v1/artifacts/content": (ANY, 400),
    "DELETE /v1/artifacts": (MANAGE, 400),
    "POST /artifacts/upload": (MANAGE, 400),
    "POST /v1/blobs": (WORK, 400),
    "GET /v1/apps": (ANY, 200),
    "PUT /v1/apps/{name}": (MANAGE, 400),
    "DELETE /v1/apps/{name}": (MANAGE, 404),
    "POST /v1/apps/{name}/run": (WORK, 404),
    "POST /v1/js/execute": (WORK, 400),
    "POST /v1/js/collect": (WORK, 400),
    "POST /v1/js/invoke": (WORK, 400),
    "POST /v1/calls/{id}": (WORK, 404, {"result": 1}),
    "GET /v1/actions": (ANY, 200),
    "GET /v1/mcp-servers": (ANY, 200),
    "POST /mcp": (ANY, 400),
}

OPERATORS = {
    "GET /metrics": 200,
    "GET /v1/keys": 200,
    "POST /v1/keys": 400,
    "DELETE /v1/keys/{key}": 404,
    "GET /v1/pairs": 200,
    "POST /v1/pairs": 400,
    "DELETE /v1/pairs/{pair}": 404,
    "GET /v1/tenants": 200,
    "POST /v1/tenants/{name}/block": 404,
    "POST /v1/tenants/{name}/unblock": 404,
    "DELETE /v1/tenants/{name}": 404,
    "PUT /v1/mcp-servers": 200,
}

# "maker" holds only spawn, and made the sandbox. "grantee" and "stranger" are another tenant's.
CONTROL = {"both", "manage", "maker"}
TENANT = {*ANY, "maker"}
SANDBOX_ROUTES = {
    "GET /sandboxes/{id}": (TENANT | {"grantee"}, 200),
    "GET /sandboxes/{id}/metrics": (TENANT, 200),
    "GET /sandboxes/{id}/logs": (TENANT, 200),
    "GET /v1/sandboxes/{id}/ports": (TENANT | {"grantee"}, 200),
    "GET /v1/sandboxes/{id}/processes": (CONTROL | {"grantee"}, 200),
    "POST /sandboxes/{id}/connect": (CONTROL | {"grantee"}, 200),
    "POST /v2/sandboxes/{id}/connect": (CONTROL | {"grantee"}, 200),
    "POST /sandboxes/{id}/resume": (CONTROL, 200),
    "POST /sandboxes/{id}/timeout": (CONTROL, 204, {"timeout": 60}),
    "POST /sandboxes/{id}/pause": (CONTROL, 204),
    "PUT /sandboxes/{id}/paused-retention": (CONTROL, 204),
    "PUT /sandboxes/{id}/network": (CONTROL, 204),
    "POST /sandboxes/{id}/fork": ({"both", "maker"}, 201),
    "POST /sandboxes/{id}/snapshots": (MANAGE, 201),
    "DELETE /sandboxes/{id}": (CONTROL, 204),
    "GET /v1/sandboxes/{id}/grants": (CONTROL, 200),
    "POST /v1/sandboxes/{id}/grants": (CONTROL, 201, {"kind": "service", "ttl_seconds": HOUR}),
    "DELETE /v1/sandboxes/{id}/grants/{grant}": (CONTROL, 204),
}

# These take a sandbox's token, for which no key stands in.
PROCESS = "Start Connect List SendInput StreamInput CloseStdin SendSignal Update"
FILESYSTEM = (
    "Stat MakeDir Move Remove ListDir WatchDir CreateWatcher GetWatcherEvents RemoveWatcher"
)
INSIDE = [
    "GET /envs",
    "GET /files",
    "POST /files",
    *(f"POST /process.Process/{name}" for name in PROCESS.split()),
    *(f"POST /filesystem.Filesystem/{name}" for name in FILESYSTEM.split()),
]

# These take some other proof, or none, so each gives the same with any key as with no key.
KEYLESS = [
    "GET /health",
    "GET /.well-known/did.json",
    "GET /",
    "GET /ui",
    "GET /ui/",
    "GET /ui/{file}",
    "GET /e2b/keys",
    "POST /e2b/keys",
    "GET /artifacts/{version}/{name}",
    "PUT /v1/uploads/{link}",
    *(f"{method} /volumecontent/{{volume}}/file" for method in ("GET", "PUT")),
    *(f"{method} /volumecontent/{{volume}}/dir" for method in ("GET", "POST")),
    *(f"{method} /volumecontent/{{volume}}/path" for method in ("GET", "PATCH", "DELETE")),
]
PORTS = "* /*"

# Who is offered each, whether it acts on the workspace's sandbox, and its arguments.
FILE = {"path": "/workspace/data/a"}
TOOLS = {
    "sandbox_run": (WORK, True, {"code": "true"}),
    "sandbox_read_file": (WORK, True, FILE),
    "sandbox_write_file": (WORK, True, {**FILE, "content": "a"}),
    "sandbox_edit_file": (WORK, True, {**FILE, "old_string": "a", "new_string": "b"}),
    "sandbox_fetch_url": (WORK, True, {"url": "not a URL"}),
    "sandbox_url": (WORK, True, {"port": 8000}),
    "sandbox_create": (SPAWN, False, {}),
    "sandbox_list": (ANY, False, {}),
    "sandbox_kill": (WORK, True, {}),
    "process_list": (WORK, True, {}),
    "process_logs": (WORK, True, {"id": "none"}),
    "process_stop": (WORK, True, {"id": "none"}),
    "artifact_list": (ANY, False, {}),
    "artifact_get_by_path": (WORK, False, FILE),
    "artifact_get_by_cid": (WORK, False, {"cid": "none"}),
    "artifact_get_presigned_url": (WORK, False, FILE),
    "load_artifact": (WORK, True, FILE),
    "list_skills": (ANY, False, {}),
    "load_skill": (WORK, True, {"cid": "none"}),
    "run_js": (WORK, False, {"code": "return 1"}),
}
UCAN_TOOLS = [f"oracle_{name}" for name in ("list", "get", "health", "stop", "restart", "get_logs")]


def send(api, route, body=None, **names):
    method, pattern = route.split()
    path = re.sub(r"{(\w+)}", lambda match: names.get(match[1], "none"), pattern)
    return api.request(method, path, None if method == "GET" else body or {})


@pytest.fixture(scope="module")
def cast(hub):
    """The hub has only loopback, so nothing that a tool is asked to do can leave it."""
    team, others = Team(hub), Team(hub)
    keys = {name: team.key(name, kind="agent", holds=holds) for name, holds in HOLDS.items()}
    outsiders = {"grantee": others.key(), "stranger": others.key()}
    maker = team.key(holds=["spawn"])
    return SimpleNamespace(
        team=team, keys=keys, maker=maker, everyone={**keys, **outsiders, "maker": maker}
    )


def test_every_route_and_tool_is_in_a_table():
    assert route_table() == {*ROUTES, *OPERATORS, *SANDBOX_ROUTES, *INSIDE, *KEYLESS, PORTS}

    tables = re.findall(r"^const struct tool \w+\[\] = \{$.*?^\};", sources("tools"), re.M | re.S)
    assert set(re.findall(r'^    \{"(\w+)"', "".join(tables), re.M)) == {*TOOLS, *UCAN_TOOLS}


@pytest.mark.parametrize("route", ROUTES)
def test_a_route_takes_just_the_keys_that_hold_its_right(cast, route):
    allowed, status, *body = ROUTES[route]
    got = {name: send(api, route, *body).status for name, api in cast.keys.items()}
    assert got == {name: status if name in allowed else 403 for name in cast.keys}


@pytest.mark.parametrize("route", OPERATORS)
def test_the_operators_routes_take_no_other_key(hub, cast, route):
    assert {send(api, route).status for api in [*cast.keys.values(), hub.api]} == {403}
    body = {"servers": {}} if "mcp-servers" in route else None
    assert send(hub.operator, route, body).status == OPERATORS[route]


@pytest.mark.parametrize("route", SANDBOX_ROUTES)
def test_a_sandboxs_route_takes_just_those_with_a_right_to_it(cast, route):
    allowed, status, *body = SANDBOX_ROUTES[route]
    got, box = {}, None
    for name, api in cast.everyone.items():
        if not box:
            box, _ = create(cast.maker)
            granted = grant(cast.maker, box, cast.everyone["grantee"]).rpartition("/")[2]
        got[name] = send(api, route, *body, id=box, grant=granted).status
        if got[name] == status and not route.startswith("GET"):
            cast.maker.delete(f"/sandboxes/{box}")
            box = None
    cast.maker.delete(f"/sandboxes/{box}")

    # What only reads looks in the key's own tenant, and there a grantee finds nothing either.
    unaware = {"stranger", "grantee"} if allowed == TENANT else {"stranger"}
    assert got == {
        name: status if name in allowed else 404 if name in unaware else 403
        for name in cast.everyone
    }


def test_no_key_stands_in_for_a_sandboxs_token(cast):
    box, _ = create(cast.maker, network={"allowPublicTraffic": False})
    for api in cast.everyone.values():
        inside = api.with_headers({"E2b-Sandbox-Id": box})
        for route in INSIDE:
            reply = send(inside, route)
            assert reply.status == 401 or b"unauthenticated" in reply.body, (route, reply)
        inside.get("/", headers={"E2b-Sandbox-Port": "8000"}).expect(403)


@pytest.mark.parametrize("route", KEYLESS)
def test_a_key_adds_nothing_where_none_is_taken(hub, cast, route):
    without = send(hub.api.with_key(None), route)
    for api in cast.keys.values():
        reply = send(api, route)
        assert (reply.status, reply.body) == (without.status, without.body)


@pytest.mark.parametrize("name", HOLDS)
def test_a_key_is_offered_only_the_tools_that_it_may_call(cast, name):
    offered = {each for each in Agent(cast.keys[name]).tools() if "__" not in each}
    assert offered == {each for each, (allowed, *_) in TOOLS.items() if name in allowed}


def call_directly(agent, name, arguments):
    return agent.call(name, **arguments).get("code")


def call_from_a_script(agent, name, arguments):
    code = f"return (await tools.{name}({json.dumps(arguments)})).error?.code ?? null"
    reply = agent.client.post("/v1/js/execute", {"code": code}, query=agent.query)
    return "refused" if reply.status == 403 else reply.expect(200)["result"]


@pytest.mark.parametrize("name", TOOLS)
def test_a_tool_refuses_the_keys_that_may_not_call_it(cast, name):
    allowed, acts_on_sandbox, arguments = TOOLS[name]
    allowed = CONTROL if acts_on_sandbox else allowed | {"maker"}
    maker = Agent(cast.maker, {"key": uuid.uuid4().hex})
    for call in [call_directly] if name == "run_js" else [call_directly, call_from_a_script]:
        codes = {}
        for who in sorted(TENANT):
            if not maker.sandbox():
                maker.ok("sandbox_create")
            codes[who] = call(Agent(cast.everyone[who], maker.query), name, arguments)
        assert not {"invalid_tool_arguments", "tool_not_found"} & set(codes.values()) or (
            name == "sandbox_fetch_url"
        ), codes
        passed = {who for who, code in codes.items() if code != "refused"}
        assert passed == (allowed - {"reader"} if call is call_from_a_script else allowed), codes
    maker.call("sandbox_kill")


def test_apps_and_upstream_servers_are_not_for_a_read_only_key(hub, cast):
    hub.use(up=hub.stand_in(sandbox=False, tenants=[cast.team.name]))
    publish(cast.team.owner, "one", tool("handler: () => 1")).expect(200)
    for name in WORK:
        api = cast.keys[name]
        assert {"app__one", "mcp__up__echo"} <= set(Agent(api).tools())
        Agent(api).ok("app__one")
        assert Caller(api).ok("echo", by=name) == {"by": name}
        assert result_of(api, "return (await tools.up.echo({ a: 1 })).ok")

    reader = cast.keys["reader"]
    assert not [each for each in Agent(reader).tools() if "__" in each]
    Agent(reader).refused("app__one", "refused")
    assert "no tool" in Caller(reader).rpc("echo")["error"]["message"]
