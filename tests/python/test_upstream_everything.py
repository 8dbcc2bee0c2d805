"""MCP's own reference server behind hutch, on both transports, and the official client in front."""

import asyncio
import json
import os
import select
import signal
import socket
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp_calls import Agent
from server import ROOT, Server, parents
from stand_in_servers import Listener
from upstream_fixtures import Caller
from waiting import PATIENCE_S, wait_for

pytest_plugins = ["upstream_fixtures"]

MODULES = ROOT / "tests/js/node_modules"
PROGRAM = "@modelcontextprotocol/server-everything/dist/index.js"
PORT = 3001
KEY = "sk-never-to-be-seen"


class OverHttp:
    """It listens on every address, of which this network has only loopback."""

    def __init__(self):
        self.entry = {"url": f"http://127.0.0.1:{PORT}/mcp"}
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            ["node", MODULES / PROGRAM, "streamableHttp"],
            env={"PATH": os.environ["PATH"], "PORT": str(PORT)},
            stdout=subprocess.DEVNULL,
        )

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", PORT)) == 0

        wait_for(listens, "the server to listen")

    def close(self):
        self.process.kill()
        self.process.wait()

    def crash(self):
        self.close()

    def recover(self):
        self.start()


class OverStdio:
    def __init__(self, hub):
        self.mark = f"--started-by={hub.directory.name}"
        self.entry = {
            "command": "node",
            "args": [PROGRAM, "stdio", self.mark],
            "env": {"SERVICE_KEY": KEY, "COLOUR": "ultramarine"},
            "mounts": [f"{MODULES}:/opt/node_modules:ro"],
            "net": "none",
        }

    def crash(self):
        (pid,) = [pid for pid in parents() if self.mark.encode() in command_line(pid)]
        os.kill(pid, signal.SIGKILL)

    def recover(self):
        """That is for hutch to do."""


def command_line(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
    return []


@pytest.fixture(scope="module")
def upstreams(hub):
    made = {"http": OverHttp(), "stdio": OverStdio(hub)}
    try:
        hub.use(**{name: upstream.entry for name, upstream in made.items()})
        wait_for(lambda: all(Caller(hub.api, name).tools() for name in made), "both lists")
        yield made
    finally:
        made["http"].close()


@pytest.fixture(params=["http", "stdio"])
def name(request, upstreams):
    return request.param


@pytest.fixture
def using_client(hub, name):
    """Runs the decorated coroutine function at once, with a client and a way to call a tool."""

    async def connect(body):
        async with (
            httpx2.AsyncClient(
                headers=hub.api.headers, timeout=PATIENCE_S, trust_env=False
            ) as http,
            Client(streamable_http_client(f"{hub.url}/mcp", http_client=http)) as client,
        ):

            def call(tool, /, **arguments):
                return client.call_tool(f"mcp__{name}__{tool}", arguments)

            await body(client, call)

    return lambda body: asyncio.run(connect(body))


def test_its_tools_are_listed_and_called(using_client, hub, name):
    @using_client
    async def _(client, call):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert "sandbox_run" in tools
        assert tools[f"mcp__{name}__echo"].input_schema["required"] == ["message"]
        assert tools[f"mcp__{name}__echo"].annotations.read_only_hint is True
        assert hub.servers()[name] == {
            "name": name,
            "transport": name,
            "source": "file",
            "state": "ready",
            "toolCount": sum(tool.startswith(f"mcp__{name}__") for tool in tools),
            "lastError": None,
        }

        message = "é\n" + "x" * 70000
        assert (await call("echo", message=message)).content[0].text == f"Echo: {message}"
        assert "image" in [block.type for block in (await call("get-tiny-image")).content]
        weather = await call("get-structured-content", location="Chicago")
        assert weather.structured_content == json.loads(weather.content[0].text)
        assert (await call("get-sum", a="one", b=2)).is_error
        with pytest.raises(MCPError, match="no tool"):
            await call("nothing")


def test_its_resources_and_prompts_are_tools_too(using_client):
    @using_client
    async def _(client, call):
        first = (await call("list_resources")).structured_content["resources"][0]
        (block,) = (await call("read_resource", uri=first["uri"])).content
        assert (str(block.resource.uri), block.resource.text[0]) == (first["uri"], "#")

        prompts = (await call("list_prompts")).structured_content["prompts"]
        assert "args-prompt" in [prompt["name"] for prompt in prompts]
        filled = await call("get_prompt", name="args-prompt", arguments={"city": "Oslo"})
        assert "Oslo" in filled.structured_content["messages"][0]["content"]["text"]

        missing = await call("read_resource", uri="demo://nothing")
        assert json.loads(missing.content[0].text)["code"] == "server_error"


@pytest.mark.concurrent
def test_its_dying_fails_the_call_and_not_the_next(using_client, upstreams, name):
    @using_client
    async def _(client, call):
        slow = asyncio.create_task(call("trigger-long-running-operation", duration=100, steps=1))
        # These overtake it, by which time it has long been sent.
        for i in range(30):
            assert (await call("echo", message=str(i))).content[0].text == f"Echo: {i}"
        assert not slow.done()

        upstreams[name].crash()
        result = await slow
        failure = json.loads(result.content[0].text)
        assert result.is_error
        assert (failure["code"], failure["outcome"]) == ("transport_error", "unknown")

        upstreams[name].recover()
        assert (await call("echo", message="again")).content[0].text == "Echo: again"


def test_a_session_that_a_restart_has_lost_is_made_anew(hub, upstreams):
    caller = Caller(hub.api, "http")
    assert not caller.result("echo", message="before").get("isError")
    upstreams["http"].crash()
    upstreams["http"].recover()
    assert caller.result("echo", message="after")["content"][0]["text"] == "Echo: after"


def test_it_cannot_give_away_its_key(hub, upstreams):
    variables = Caller(hub.api, "stdio").ok("get-env")
    assert (variables["SERVICE_KEY"], variables["COLOUR"]) == ("[secret]", "ultramarine")


def test_its_sandbox_is_not_the_tenants_to_see(hub, upstreams):
    Caller(hub.api, "stdio").ok("get-env")
    assert hub.records()
    assert hub.api.get("/v2/sandboxes").expect(200) == []
    for sandbox in hub.records():
        assert hub.api.get(f"/sandboxes/{sandbox}").status == 404


def test_another_hutch_is_a_modern_upstream(hub):
    sent = bytearray()

    def overhear(client):
        with other.api.socket() as server:
            while True:
                for source in select.select([client, server], [], [])[0]:
                    if not (data := source.recv(65536)):
                        return
                    sent.extend(data if source is client else b"")
                    (server if source is client else client).sendall(data)

    with Server() as other, closing(Listener(overhear, "127.0.0.1", 0)) as tap:
        auth = {"mode": "apiKey", "key": other.key, "valuePrefix": "Bearer "}
        hub.put(up={"url": f"http://127.0.0.1:{tap.port}/mcp", "auth": auth}).expect(200)
        caller = Caller(hub.api)
        assert caller.tools() == Agent(other.api).tools()
        assert caller.ok("sandbox_run", code="echo far away")["output"] == "far away\n"
        assert len(other.api.get("/v2/sandboxes").expect(200)) == 1
        hub.put().expect(200)
    assert b"Mcp-Name: sandbox_run" in sent
    assert b'"initialize"' not in sent
