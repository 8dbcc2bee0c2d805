"""The official Python client, in both eras and on both transports."""

import asyncio
import base64
import hashlib
import json
import os
import random
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp_calls import Agent
from mcp_messages import LEGACY, MODERN, Lingerer
from server import HUTCH
from waiting import PATIENCE_S

VERSIONS = {"legacy": LEGACY[0], "auto": MODERN}


@pytest.fixture(params=VERSIONS)
def mode(request):
    return request.param


@pytest.fixture(params=["http", "stdio"])
def using_client(request, mode, server, api):
    """Runs the decorated coroutine function at once, with a connected client."""

    @asynccontextmanager
    async def over_http():
        headers = {"Authorization": f"Bearer {api.headers['X-API-Key']}"}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=PATIENCE_S, trust_env=False) as http,
            streamable_http_client(f"{server.url}/mcp", http_client=http) as streams,
        ):
            yield streams

    def over_stdio():
        env = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
        env |= server.env(api.headers["X-API-Key"])
        return StdioServerParameters(command=str(HUTCH), args=["mcp"], env=env)

    async def connect(body):
        transport = over_http() if request.param == "http" else over_stdio()
        async with Client(transport, mode=mode) as client:
            await body(client)

    return lambda body: asyncio.run(connect(body))


async def call(client, tool, progress=None, **arguments):
    result = await client.call_tool(tool, arguments, progress_callback=progress)
    (block,) = result.content
    assert not result.is_error
    return json.loads(block.text)


def test_it_connects_lists_and_calls(using_client, mode, api):
    @using_client
    async def _(client):
        assert client.protocol_version == VERSIONS[mode]
        assert client.server_info.name == "hutch"
        assert "throwaway" in client.instructions
        assert [tool.name for tool in (await client.list_tools()).tools] == Agent(api).tools()
        result = await call(client, "sandbox_run", code="echo é; exit 3")
        assert (result["success"], result["exitCode"], result["output"]) == (False, 3, "é\n")
        with pytest.raises(MCPError, match="no tool"):
            await call(client, "nothing")


def test_progress_comes_ahead_of_the_result(using_client, api):
    lingerer = Lingerer(Agent(api))

    async def release(progress, total, message):
        assert message.startswith("running for")
        lingerer.release()

    @using_client
    async def _(client):
        result = await call(client, "sandbox_run", release, code=lingerer.code)
        assert result["output"] == "released a\n"


@pytest.mark.concurrent
def test_cancelling_kills_the_command_and_the_client_goes_on(using_client, api):
    lingerer = Lingerer(Agent(api))

    @using_client
    async def _(client):
        running = asyncio.create_task(call(client, "sandbox_run", code=lingerer.code))
        await asyncio.to_thread(lingerer.wait_until_running)
        running.cancel()
        await asyncio.to_thread(lingerer.wait_until_killed)
        assert (await call(client, "sandbox_run", code="echo on"))["output"] == "on\n"


def test_it_writes_10_mib(using_client, api):
    data = random.Random(1).randbytes(10 << 20)

    @using_client
    async def _(client):
        content = base64.b64encode(data).decode()
        await call(client, "sandbox_write_file", path="big", content=content, encoding="base64")

    assert Agent(api).sh("sha256sum <big").split()[0] == hashlib.sha256(data).hexdigest()
