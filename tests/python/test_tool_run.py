"""sandbox_run, the tools for background processes, and sandbox_url."""

import re
from urllib.parse import urlsplit

import pytest
from helpers import host_pids, peak_memory_mb, python_command
from mcp_calls import HEADERS, Agent
from pressure import measured
from raw import Client, encode
from waiting import wait_for
from workspace_fixtures import DATA, until

pytest_plugins = ["workspace_fixtures"]

NOTICE = re.compile(r"\n\[\.\.\. (\d+) bytes left out; .* \.\.\.\]\n")


def run(agent, code, **arguments):
    return agent.call("sandbox_run", code=code, **arguments)


def start(agent, code, **arguments):
    return agent.ok("sandbox_run", code=code, background=True, **arguments)["id"]


def wait_for_exit(agent, process):
    wait_for(lambda: agent.ok("process_logs", id=process)["status"] == "exited", "it to exit")
    return agent.ok("process_logs", id=process)


def test_a_result_has_the_exit_code_and_the_streams_apart(agent):
    assert run(agent, "echo hello") == {
        "success": True,
        "exitCode": 0,
        "output": "hello\n",
        "stderr": "",
    }
    result = run(agent, "echo out; echo complaint >&2; exit 3")
    assert (result["success"], result["exitCode"]) == (False, 3)
    assert (result["output"], result["stderr"]) == ("out\n", "complaint\n")
    assert "complaint" in result["error"]
    assert run(agent, "kill -9 $$")["exitCode"] == 137
    assert agent.sh("""echo '{"success": false}'""") == '{"success": false}'


def test_commands_start_afresh_in_the_working_directory(agent):
    agent.sh("cd /tmp; export LEFT=over")
    assert agent.sh("echo $PWD$LEFT") == agent.sandbox()["workingDirectory"] == DATA
    assert agent.sh("realpath /workspace/output") == f"{DATA}/output"
    agent.sh("sudo rm -r /workspace")
    assert agent.sh("touch file; pwd") == DATA


def test_a_character_that_arrives_in_pieces_is_whole(agent):
    assert agent.sh(r"printf '\xe2'; sleep .1; printf '\x89'; sleep .1; printf '\xa4'") == "≤"


def test_nuls_are_kept_and_invalid_utf8_is_replaced(agent):
    result = run(agent, r"printf '\0a\0\0b\xffc\xe2\x89'; printf 'x\0\xc0' >&2; false")
    assert re.fullmatch("\0a\0\0b\ufffdc\ufffd+", result["output"])
    assert result["stderr"] == "x\0\ufffd"


def test_a_command_has_no_input_to_wait_for(agent):
    assert agent.sh("cat; echo ended") == "ended"


def test_a_child_left_running_does_not_hold_up_the_result(agent):
    assert agent.sh("sleep 600 & echo ok") == "ok"
    assert agent.sh("pgrep --count --exact sleep") == "1"


def test_a_timeout_kills_a_command_that_ignores_signals(agent):
    agent.sh("true")
    result = run(agent, "trap '' ALRM TERM; touch made; echo so far; sleep 600", timeout_ms=1500)
    assert (result["timedOut"], result["exitCode"], result["output"]) == (True, 124, "so far\n")
    assert "timeout_ms" in result["error"]
    agent.sh(until("! pgrep --exact -f 'sleep 600'"))
    assert "timedOut" not in run(agent, "exit 124")


def test_a_script_runs_unless_it_is_too_long_for_linux(agent):
    assert agent.sh(f"wc -c <<'END'\n{'x' * 100_000}\nEND") == "100001"
    assert "as a file" in agent.refused("sandbox_run", "invalid", code="#" * 200_000)


@pytest.mark.parametrize("padding", ["", "a", "ab", "abc"])
def test_long_output_is_cut_between_characters_and_saved_whole(agent, padding):
    source = f"print('{padding}' + '📄' * 100_000 + '{padding}', end='')"
    result = run(agent, python_command(source))
    head, left_out, tail = NOTICE.split(result["output"])
    assert result["truncated"]
    assert re.fullmatch(f"{padding}📄+{padding}", head + tail)
    assert 49_000 < len((head + tail).encode()) <= 50_000
    assert len((head + tail).encode()) + int(left_out) == 400_000 + 2 * len(padding)
    agent.sh(f"{python_command(source)} | cmp - {result['outputFile']}")
    assert agent.artifacts() == []


@pytest.mark.parametrize(("out", "err"), [(50_000, 0), (50_001, 0), (30_000, 30_000), (9, 90_000)])
def test_the_streams_share_the_cap(agent, out, err):
    makers = {"output": f"seq 99999 | head -c {out}", "stderr": f"seq 99999 | head -c {err}"}
    result = run(agent, f"{makers['output']}; {makers['stderr']} >&2")
    assert len(NOTICE.sub("", result["output"] + result["stderr"])) <= 50_000
    assert result.get("truncated", False) == (out + err > 50_000)
    for stream, maker in makers.items():
        if NOTICE.search(result[stream]):
            agent.sh(f"{maker} | cmp - {result[stream + 'File']}")
        else:
            assert result[stream].strip() == agent.sh(maker)


def test_a_flood_of_output_costs_the_gateway_no_memory(own):
    own.stop()
    agent = Agent(measured(own).api)
    agent.sh("yes | head -c 1M")
    before = peak_memory_mb(own.pid)
    assert run(agent, "yes | head -c 100M")["truncated"]
    assert peak_memory_mb(own.pid) - before < 30


@pytest.mark.parametrize("program", ["sleep 600", "yes"])
def test_hanging_up_kills_the_command(agent, program):
    agent.sh("true")
    sandbox_id, name = agent.sandbox()["sandboxId"], program.split()[0]
    call = {"name": "sandbox_run", "arguments": {"code": f"touch made; {program}; true"}}
    body = encode({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    headers = HEADERS | {"Content-Type": "application/json", "Content-Length": str(len(body))}
    with agent.client.socket() as connection:
        connection.sendall(agent.client.head("POST", "/mcp", headers) + body)
        wait_for(lambda: name in host_pids(sandbox_id), "the command to start")
    wait_for(lambda: name not in host_pids(sandbox_id), "the command to be killed")
    assert [item["path"] for item in agent.artifacts()] == ["/made"]


def test_running_out_of_memory_is_named_and_survived(make_server):
    agent = Agent(make_server(defaults={"memory_mb": 64}).api)
    result = run(agent, "for n in 1 2 3 4; do tail /dev/zero & done; wait; exec tail /dev/zero")
    assert "memory" in result["error"]
    assert agent.sh("printf x > file; echo alive") == "alive"
    assert [item["path"] for item in agent.artifacts()] == ["/file"]


def test_a_background_process_is_listed_with_its_output_and_its_end(agent):
    code = f"pwd; echo err >&2; {until('[ -e go ]')}; seq 100000; exit 7"
    process = start(agent, code)
    (listed,) = agent.ok("process_list")["processes"]
    assert (listed["id"], listed["status"], listed["command"]) == (process, "running", code)
    wait_for(lambda: agent.ok("process_logs", id=process)["output"] == f"{DATA}\nerr\n", "output")

    agent.sh("touch go")
    logs = wait_for_exit(agent, process)
    assert (logs["exitCode"], logs["truncated"], len(logs["output"])) == (7, True, 50_000)
    assert agent.ok("process_logs", id=process, tail_bytes=7)["output"] == "100000\n"
    assert agent.ok("process_stop", id=process)["exitCode"] == 7
    agent.refused("process_logs", "not_found", id="p-absent")


def test_what_python_prints_in_the_background_is_seen_at_once(agent):
    process = start(agent, python_command("import time; print('up'); time.sleep(600)"))
    wait_for(lambda: agent.ok("process_logs", id=process)["output"] == "up\n", "output")


def test_a_background_process_may_have_a_timeout(agent):
    assert wait_for_exit(agent, start(agent, "sleep 600", timeout_ms=200))["exitCode"] == 124


@pytest.mark.parametrize(
    "code",
    [
        "sleep 999 & sleep 999 & wait",
        "trap '' TERM; sleep 999 & sleep 999 & wait",
        "(trap '' TERM; exec sleep 999) & sleep 999 & wait",
        "nohup sleep 999 & nohup sleep 999 &",
        "(trap '' TERM; exec setsid sleep 999) & sleep 999 & wait",
    ],
)
def test_stopping_a_process_leaves_none_of_its_children(agent, code):
    process = start(agent, code)
    agent.sh(until("[ $(pgrep --count --exact -f 'sleep 999') = 2 ]"))
    assert agent.ok("process_stop", id=process)["status"] == "exited"
    agent.sh(until("! pgrep --exact -f 'sleep 999'"), timeout_ms=10_000)


def test_sandbox_url_leads_to_a_server_in_the_sandbox(server, agent):
    assert not agent.ok("sandbox_url", port=8000)["listening"]
    agent.ok("sandbox_write_file", path="index.html", content="<p>hello")
    source = """
        from http.server import SimpleHTTPRequestHandler
        from socketserver import TCPServer
        TCPServer(("127.0.0.1", 8000), SimpleHTTPRequestHandler).serve_forever()
    """
    start(agent, python_command(source))
    wait_for(lambda: agent.ok("sandbox_url", port=8000)["listening"], "the server to listen")
    url = urlsplit(agent.ok("sandbox_url", port=8000)["url"])
    assert (url.scheme, url.port) == ("http", server.api.address[1])
    assert Client(server.url, {"Host": url.netloc}).get("/").body == b"<p>hello"


def test_bad_arguments_are_explained(agent):
    for tool, arguments, word in [
        ("sandbox_run", {}, "code"),
        ("sandbox_run", {"command": "true"}, "it takes code"),
        ("sandbox_run", {"code": ["true"]}, "string"),
        ("sandbox_run", {"code": "true", "timeout_ms": -1}, "negative"),
        ("sandbox_run", {"code": "true", "timeout_ms": 1.5}, "whole number"),
        ("sandbox_run", {"code": "true", "background": "perhaps"}, "boolean"),
        ("sandbox_url", {"port": 0}, "port"),
        ("sandbox_url", {"port": 65536}, "port"),
        ("sandbox_url", {"port": 49983}, "port"),
        ("sandbox_create", {"lifetime_s": 0}, "lifetime_s"),
        ("sandbox_create", {"lifetime_s": 10**12}, "lifetime_s"),
        ("sandbox_read_file", {"path": ""}, "path"),
        ("sandbox_read_file", {"path": "x" * 5000}, "path"),
        ("sandbox_write_file", {"path": "a"}, "content"),
        ("sandbox_write_file", {"path": "d/", "content": ""}, "name a file"),
        ("sandbox_write_file", {"path": "a", "content": "x", "blob_id": "b"}, "either"),
        ("sandbox_write_file", {"path": "a", "content": "", "encoding": "hex"}, "encoding"),
        ("sandbox_write_file", {"path": "a", "content": "*", "encoding": "base64"}, "base64"),
        ("sandbox_edit_file", {"path": "a", "old_string": "", "new_string": "x"}, "empty"),
        ("artifact_list", {"cursor": "next"}, "cursor"),
        ("artifact_get_by_path", {"path": "../etc/passwd"}, "beneath"),
        ("load_artifact", {}, "path"),
    ]:
        assert word in agent.refused(tool, "invalid", **arguments), (tool, arguments)
    assert agent.artifacts() == []


def test_arguments_are_taken_as_models_often_spell_them(agent):
    assert agent.sh("echo fine", timeout_ms="60000", background="false", cid=None) == "fine"
    assert agent.sh("echo fine", timeout_ms=1e12, cid="") == "fine"
