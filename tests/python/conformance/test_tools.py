"""The MCP tools."""

from urllib.parse import urlencode

import pytest
from mcp_calls import HEADERS
from raw import encode
from waiting import wait_for
from workspace_fixtures import follow


@pytest.fixture
def agent(world):
    return world.agent()


def test_commands_run_in_the_working_directory_and_time_out(agent):
    assert agent.sh("pwd") == agent.sandbox()["workingDirectory"]
    failed = agent.call("sandbox_run", code="echo out; echo err >&2; exit 3")
    assert (failed["exitCode"], failed["output"], failed["stderr"]) == (3, "out\n", "err\n")
    late = agent.call("sandbox_run", code="trap '' ALRM TERM; sleep 30", timeout_ms=300)
    assert (late["exitCode"], late["timedOut"]) == (124, True)

    long = agent.ok("sandbox_run", code="seq 100000")
    assert agent.sh(f"wc -l <{long['outputFile']}") == "100000"


def test_files_are_written_and_edited_only_in_the_working_directory(agent):
    agent.ok("sandbox_write_file", path="new/price", content="costs PRICE\n")
    agent.ok("sandbox_edit_file", path="new/price", old_string="PRICE", new_string="$$100 $&")
    assert agent.ok("sandbox_read_file", path="new/price")["content"].strip() == "costs $$100 $&"
    agent.refused("sandbox_read_file", "not_found", path="missing")

    outside = agent.sh('outside=$(mktemp -d); ln -s "$outside" link; echo "$outside"')
    for path in (f"{outside}/file", "link/file"):
        agent.refused("sandbox_write_file", "refused", path=path, content="text")
    agent.sh(f"rmdir {outside}")


def test_a_background_process_is_listed_read_and_stopped(agent):
    started = agent.ok("sandbox_run", code="echo began; sleep 600", background=True)["id"]
    wait_for(lambda: "began" in agent.ok("process_logs", id=started)["output"], "its output")
    assert [each["status"] for each in agent.ok("process_list")["processes"]] == ["running"]
    assert agent.ok("process_stop", id=started)["status"] == "exited"


def test_hanging_up_on_a_call_ends_its_command(agent):
    agent.sh("true")
    params = {"name": "sandbox_run", "arguments": {"code": "echo $$ >pid; sleep 600"}}
    body = encode({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    headers = HEADERS | {"Content-Type": "application/json", "Content-Length": str(len(body))}
    with agent.client.socket() as connection:
        target = f"/mcp?{urlencode(agent.query)}"
        connection.sendall(agent.client.head("POST", target, headers) + body)
        agent.sh("until [ -s pid ]; do sleep 0.01; done; kill -0 $(cat pid)")
    agent.sh("while kill -0 $(cat pid); do sleep 0.01; done", timeout_ms=30000)


def test_the_working_directory_outlives_the_sandbox(world, agent):
    agent.sh("mkdir -p output; echo kept >output/report; echo lost >gone; rm gone")
    first = agent.sandbox()["sandboxId"]
    paths = [each["path"] for each in agent.artifacts()]
    if world.isolated:
        assert paths == ["/output/report"]
        link = agent.ok("artifact_get_presigned_url", path="/output/report")["downloadUrl"]
        assert follow(world.server, link).body == b"kept\n"
    else:
        assert paths == []  # The folder itself keeps them.

    agent.ok("sandbox_kill")
    assert agent.sh("cat output/report; [ ! -e gone ]") == "kept"
    assert agent.sandbox()["sandboxId"] != first
