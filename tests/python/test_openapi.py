"""docs/openapi.yaml, against the table of routes and against what the server really says."""

from dataclasses import dataclass
from urllib.parse import urlsplit

import jsonschema
import yaml
from helpers import LEAVE_A_LISTENER, MULTIPART, create, multipart, new_key, output
from js_fixtures import Conversation, tool
from openapi_spec_validator import validate
from raw import Client
from routes import route_table
from server import ROOT
from skill_fixtures import capsule

SPEC = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())
OPERATIONS = {
    f"{method.upper()} {path}": item[method]
    for path, item in SPEC["paths"].items()
    for method in item.keys() - {"parameters"}
}


def strictly(node):
    """With references followed, and no room for a member that is not described."""
    if isinstance(node, list):
        return [strictly(each) for each in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        _, section, kind, name = node["$ref"].split("/")
        return strictly(SPEC[section][kind][name])
    closed = {"additionalProperties": False} if "properties" in node else {}
    return closed | {name: strictly(value) for name, value in node.items()}


@dataclass
class Checked:
    """A client that holds each request and reply to the description, and notes what succeeded."""

    client: Client
    seen: set

    def __call__(self, route, json=None, *, status=None, body=None, query=None, **names):
        method, pattern = route.split()
        operation = strictly(OPERATIONS[route])
        shared = strictly(SPEC["paths"][pattern].get("parameters", []))
        described = {each["name"] for each in shared + operation.get("parameters", [])}
        assert {*names, *(query or {})} <= described
        if json is not None:
            jsonschema.validate(
                json, operation["requestBody"]["content"]["application/json"]["schema"]
            )

        reply = self.client.request(method, pattern.format(**names), json, body=body, query=query)
        responses = operation["responses"]
        assert reply.status == (status or int(min(responses))), reply.body
        self.seen |= set() if status else {route}
        content = responses.get(str(reply.status), responses["default"]).get("content", {})
        if "application/json" not in content:
            assert bool(reply.body) == bool(content)
            return reply.body
        assert reply.headers.get_content_type() == "application/json"
        jsonschema.validate(reply.json(), content["application/json"]["schema"])
        assert reply.json() != [], "an empty list shows nothing of its items"
        return reply.json()


def test_it_is_valid_openapi():
    validate(SPEC)


def test_it_has_each_route_under_v1_and_no_other():
    assert set(OPERATIONS) == {route for route in route_table() if " /v1/" in route}


def use_keys(operator):
    made = operator("POST /v1/keys", {"name": "k", "ttl_seconds": 60, "templates": ["base"]})
    operator("GET /v1/keys")
    operator("GET /v1/whoami")
    operator("DELETE /v1/keys/{key}", key=made["id"])
    operator("DELETE /v1/keys/{key}", key=made["id"], status=404)
    operator("POST /v1/pairs", {"name": "p"})
    operator("GET /v1/pairs")
    operator("DELETE /v1/pairs/{pair}", pair="p")
    operator("GET /v1/tenants")
    for route in "POST {}/block", "POST {}/unblock", "DELETE {}":
        operator(route.format("/v1/tenants/{name}"), name=made["tenant"])


def use_sandboxes(call):
    sandbox, inside = create(call.client, metadata={"a": "b"})
    output(inside, LEAVE_A_LISTENER)
    call.client.get(f"/sandboxes/{sandbox}/metrics").expect(200)
    call("GET /v1/sandboxes", query={"id": sandbox})
    call("GET /v1/sandboxes/{id}/processes", id=sandbox)
    call("GET /v1/sandboxes/{id}/ports", id=sandbox)
    call("GET /v1/profiles")
    grant = call("POST /v1/sandboxes/{id}/grants", {"kind": "agent", "ttl_seconds": 60}, id=sandbox)
    call("GET /v1/sandboxes/{id}/grants", id=sandbox)
    call("DELETE /v1/sandboxes/{id}/grants/{grant}", id=sandbox, grant=grant["id"])
    call.client.delete(f"/sandboxes/{sandbox}").expect(204)
    call("GET /v1/ended-sandboxes")
    call("GET /v1/sandboxes", query={"ended": "true"})


def use_templates(call):
    call("GET /v1/templates/{name}", name="base")
    call("POST /v1/templates/{name}/build", name="base")
    template = call.client.post("/v3/templates", {"name": "t"}).expect(202)["templateID"]
    url = call.client.get(f"/templates/{template}/files/{'a' * 64}").expect(201)["url"]
    call("PUT /v1/uploads/{link}", body=capsule(), link=urlsplit(url).path.rpartition("/")[2])


def use_files(call):
    path, where = "/workspace/data/a", {"key": "w"}
    for text in b"one", b"two":
        form = multipart(("path", None, path.encode()), ("file", "a", text))
        call.client.post("/artifacts/upload", query=where, body=form, headers=MULTIPART).expect(200)
    call("GET /v1/artifacts/keys")
    call("GET /v1/artifacts", query=where | {"history": "true", "limit": 5})
    assert call("GET /v1/artifacts/content", query=where | {"path": path}) == b"two"
    call("DELETE /v1/artifacts", query=where | {"path": "/", "purge": "true"})
    call("POST /v1/blobs", {"value": "v", "ttl_seconds": 60})
    call("POST /v1/skills", body=capsule())
    call("GET /v1/skills")
    call("DELETE /v1/skills/{skill}", skill="greet")


def use_scripts(call):
    code = "console.log(1); emit(2); return tools.sandbox_list({})"
    call("POST /v1/js/execute", {"code": code}, query={"key": "w", "create": "never"})
    call("POST /v1/js/execute", {"code": "Promise.reject(1); throw 2"})
    call("GET /v1/actions", query={"limit": 1})
    with Conversation(
        call.client, "execute", code="return tools.ask({})", tools=[{"name": "ask"}]
    ) as run:
        asked = run.read("call")
        call("POST /v1/calls/{id}", {"result": 1}, id=asked["id"])
        for line in run.declared, asked, run.read("result"):
            jsonschema.validate(line, strictly(SPEC["components"]["schemas"]["Event"]))

    bundle = tool("description: 'd', input: {type: 'object'}, handler: () => 1")
    call("POST /v1/js/collect", {"bundle": bundle})
    call("POST /v1/js/collect", {"bundle": "throw 1"}, status=422)
    call("POST /v1/js/invoke", {"bundle": bundle, "input": {}})
    call("PUT /v1/apps/{name}", {"bundle": bundle}, name="one")
    call("GET /v1/apps")
    call("POST /v1/apps/{name}/run", {"input": {}}, name="one")
    call("DELETE /v1/apps/{name}", name="one")


def use_upstream(operator):
    operator("PUT /v1/mcp-servers", {"mcpServers": {"idle": {"command": "true"}}})
    operator("GET /v1/mcp-servers")


def test_each_route_takes_and_gives_what_is_described(own):
    seen = set()
    user = Checked(own.api.with_key(new_key(own, "user")["key"]), seen)
    for use in use_sandboxes, use_templates, use_files, use_scripts:
        use(user)
    for use in use_keys, use_upstream:
        use(Checked(own.operator, seen))
    assert seen == set(OPERATIONS)
