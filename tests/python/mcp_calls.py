"""Calls MCP tools over plain HTTP, and checks the shape of every result."""

import json
import re
from dataclasses import dataclass, field, replace

from raw import Client

HEADERS = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}
# One family of clients takes a result for a failure if its text matches this anywhere.
LOOKS_FAILED = re.compile(r'"success"\s*:\s*false', re.IGNORECASE)


def tool_result(result):
    """The JSON object in the `result` of a tools/call."""
    assert not result.get("isError"), result
    assert not {"structuredContent", "_meta"} & result.keys(), result
    (block,) = result["content"]
    assert block["type"] == "text"
    answer = json.loads(block["text"])
    assert answer["success"] is not bool(LOOKS_FAILED.search(block["text"])), answer
    assert answer["success"] is True or (answer["success"] is False and answer["error"]), answer
    return answer


@dataclass(frozen=True)
class Agent:
    """`Agent(server.api, {"key": "a"})`: the client has the credentials, and the query chooses."""

    client: Client
    query: dict = field(default_factory=dict)

    def with_query(self, **query):
        return replace(self, query=self.query | query)

    def with_headers(self, headers):
        return replace(self, client=self.client.with_headers(headers))

    def rpc(self, method, **params):
        """The whole JSON-RPC response, which a slow call sends as the last event of a stream."""
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        reply = self.client.post("/mcp", message, query=self.query, headers=HEADERS)
        if reply.headers.get_content_type() != "text/event-stream":
            return reply.expect(200)
        events = [line for line in reply.body.split(b"\n") if line.startswith(b"data:")]
        return json.loads(events[-1].removeprefix(b"data:"))

    def tools(self):
        return [tool["name"] for tool in self.rpc("tools/list")["result"]["tools"]]

    def call(self, tool, /, **arguments):
        """The tool's result, whether it succeeded or not."""
        response = self.rpc("tools/call", name=tool, arguments=arguments)
        assert "result" in response, response
        return tool_result(response["result"])

    def ok(self, tool, /, **arguments):
        """The result of a call that must succeed, with no warning."""
        result = self.call(tool, **arguments)
        assert result["success"], result
        assert "warning" not in result, result
        return result

    def refused(self, tool, code, /, **arguments):
        """The message of a call that must fail with this code."""
        result = self.call(tool, **arguments)
        assert (result["success"], result.get("code")) == (False, code), result
        return result["error"]

    def sh(self, code, **arguments):
        """The output of a command that must succeed."""
        return self.ok("sandbox_run", code=code, **arguments)["output"].strip()

    def sandbox(self):
        """What sandbox_list says of the sandbox, or None. As any call does, it ends idleness."""
        return next(iter(self.ok("sandbox_list")["sandboxes"]), None)

    def artifacts(self, **arguments):
        """Every page of artifact_list."""
        found, cursor = [], None
        while True:
            page = self.call("artifact_list", **{"limit": 1000, **arguments, "cursor": cursor})
            assert page["success"], page
            found += page["artifacts"]
            if not (cursor := page["nextCursor"]):
                return found
