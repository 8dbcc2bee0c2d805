"""What the tests of upstream MCP servers share."""

import json
import shutil
from pathlib import Path

import pytest
from mcp_calls import Agent
from private_network import private_network
from server import Server
from stand_ins import build_base_layer
from waiting import wait_for

STAND_IN = Path(__file__).with_name("upstream_stand_in.py")


class Hub(Server):
    """A hutch whose mcp.json the test writes."""

    def __init__(self, upstream=(), **settings):
        super().__init__(upstream={"file": "mcp.json", **dict(upstream)}, **settings)
        self.file = self.directory / "mcp.json"
        self.programs = self.directory / "programs"
        self.programs.mkdir()
        shutil.copy(STAND_IN, self.programs)

    def reload(self, change):
        """Returns the line that the log gains when `change()` has been noticed."""

        def verdicts():
            lines = self.log().splitlines()
            return [line for line in lines if "info: loaded " in line or "stay in use" in line]

        before = len(verdicts())
        change()
        return wait_for(lambda: verdicts()[before:], "the file to be read")[0]

    def write(self, text):
        draft = self.file.with_suffix(".draft")
        draft.write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.reload(lambda: draft.rename(self.file))

    def use(self, **servers):
        line = self.write(json.dumps({"servers": servers}))
        assert "info: loaded " in line, line

    def put(self, **servers):
        return self.operator.request("PUT", "/v1/mcp-servers", {"servers": servers})

    def servers(self, client=None):
        listed = (client or self.api).get("/v1/mcp-servers").expect(200)
        return {server["name"]: server for server in listed}

    def stand_in(self, *options, sandbox=True, **entry):
        """The entry of a stand-in on stdio."""
        if not sandbox:
            args = [str(self.programs / STAND_IN.name), *options]
            return {"command": "/usr/bin/python3", "args": args, "sandbox": False, **entry}
        mounts = [f"{self.programs}:/opt/server:ro"]
        return {"command": "python3", "args": [STAND_IN.name, *options], "mounts": mounts, **entry}


class Caller:
    """Calls one upstream server's tools through /mcp."""

    def __init__(self, client, server="up"):
        self.agent, self.prefix = Agent(client), f"mcp__{server}__"

    def tools(self):
        names = self.agent.tools()
        return [name.removeprefix(self.prefix) for name in names if name.startswith(self.prefix)]

    def rpc(self, tool, /, **arguments):
        return self.agent.rpc("tools/call", name=self.prefix + tool, arguments=arguments)

    def result(self, tool, /, **arguments):
        response = self.rpc(tool, **arguments)
        assert "result" in response, response
        return response["result"]

    def ok(self, tool, /, **arguments):
        """The JSON in the result's text."""
        result = self.result(tool, **arguments)
        assert not result.get("isError"), result
        return json.loads(result["content"][0]["text"])

    def failure(self, tool, /, **arguments):
        result = self.result(tool, **arguments)
        assert result.get("isError"), result
        return json.loads(result["content"][0]["text"])


@pytest.fixture(scope="module")
def loopback_only():
    """A network with only loopback, for the rest of the module."""
    build_base_layer()
    with private_network():
        yield


@pytest.fixture(scope="module")
def hub(loopback_only):
    with Hub() as made:
        yield made
