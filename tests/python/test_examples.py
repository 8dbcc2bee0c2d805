"""The programs and settings in examples/, run as they are."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from helpers import listed_ids
from mcp import Client, StdioServerParameters
from server import HUTCH, ROOT
from waiting import PATIENCE_S

EXAMPLES = ROOT / "examples"


@pytest.fixture
def run(server, api):
    def run_it(*command):
        env = os.environ | server.env(api.headers["X-API-Key"])
        done = subprocess.run(
            command, env=env, capture_output=True, text=True, timeout=2 * PATIENCE_S
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run_it


def test_the_python_program(run, api):
    said = run(sys.executable, EXAMPLES / "word_count.py")
    assert said == "in the fork: carrot (3)\nin the original: hay (2)\n"
    assert listed_ids(api) == []


def test_the_javascript_program(run, api, tmp_path):
    (tmp_path / "node_modules").symlink_to(ROOT / "tests/js/node_modules")
    said = run("node", shutil.copy(EXAMPLES / "preview.mjs", tmp_path))
    assert re.fullmatch(
        r"A browser can open http://8000-\w+\.localhost:\d+\nHello from a sandbox\n", said
    )
    assert listed_ids(api) == []


def test_the_script(run):
    versions = json.loads(run(HUTCH, "js", EXAMPLES / "versions.js"))
    assert list(versions) == ["python3", "node", "git"]
    assert versions["python3"].startswith("3.")


def test_the_python_in_the_readme(run):
    (program,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    assert run(sys.executable, "-c", program).startswith("hello from ")


def test_the_mcp_settings(own):
    project = own.directory / "project"
    project.mkdir()
    shutil.chown(project, 4321, 4321)
    (project / "question").write_text("6 * 7\n")
    (entry,) = json.loads((EXAMPLES / "mcp.json").read_text())["mcpServers"].values()
    env = os.environ | own.env(own.operator_key) | {"PATH": str(HUTCH.parent)}

    async def work():
        async with Client(StdioServerParameters(**entry, env=env, cwd=project)) as client:
            await client.call_tool("sandbox_run", {"code": "echo $(($(cat question))) >answer"})

    asyncio.run(work())
    assert (project / "answer").read_text() == "42\n"
