"""`hutch agent`: the loop, with real sandboxes doing the work."""

import json
import os
import signal
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from mcp_calls import Agent
from scripted_model import KEY, Call, Raw, call, event, sh
from server import children, name_of, parents
from skill_fixtures import capsule
from volume_fixtures import GROUP, OWNER
from waiting import PATIENCE_S, wait_for

pytest_plugins = ["agent_fixtures", "volume_fixtures"]

TEST = """import unittest
from calc import add
class Test(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""
PROJECT = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": TEST,
    "AGENTS.md": "Run the tests with unittest, café.\n",
}


def test_a_failing_test_gets_fixed_in_a_mounted_folder(agent, model, server, folder):
    for name, text in PROJECT.items():
        (folder / name).write_text(text)
        os.chown(folder / name, OWNER, GROUP)

    @model.script()
    def _(asked):
        assert "Run the tests with unittest, café." in asked.system
        assert (asked.said, asked.body["model"]) == ("fix the failing test", "big")
        assert asked.headers["Authorization"] == f"Bearer {KEY}"
        assert "X-API-Key" not in asked.headers
        asked = yield [
            "Looking.",
            sh("python3 -B -m unittest"),
            call("sandbox_read_file", path="calc.py"),
        ]
        assert "-1 != 5" in asked.results[0]["stderr"]
        assert "a - b" in asked.results[1]["content"]
        edit = call("sandbox_edit_file", path="calc.py", old_string="a - b", new_string="a + b")
        asked = yield [edit, sh("python3 -B -m unittest")]
        assert asked.results[1]["exitCode"] == 0
        return "Fixed ✓"

    env = {"HUTCH_API_KEY": server.operator_key}
    out, err = agent.do(
        "fix the failing test", "--mount", ".", "--model", "big", cwd=folder, env=env
    )
    Agent(server.operator, {"mount": str(folder)}).ok("sandbox_kill")
    assert out == "Looking.\nFixed ✓\n"
    assert "> sandbox_run: python3 -B -m unittest\n" in err
    assert "< sandbox_edit_file: ok\n" in err
    assert (folder / "calc.py").read_text() == "def add(a, b):\n    return a + b\n"


def test_its_tools_are_those_of_mcp_and_its_skills_are_listed(agent, model):
    cid = agent.api.post("/v1/skills", body=capsule(description="Greets warmly")).expect(201)["cid"]
    model.says("ok")
    agent.do("hello")
    assert agent.ids() == []
    (asked,) = model.requests
    assert asked.tools == [*agent.beside().tools(), "spawn_worker"]
    assert f"greet (cid {cid}): Greets warmly" in asked.system


def test_only_the_tools_named_can_be_called(agent, model):
    @model.script()
    def _(asked):
        assert asked.tools == ["sandbox_list", "run_js"]
        script = (
            "return [await tools.sandbox_run({code: 'touch made'}), await tools.sandbox_list({})]"
        )
        asked = yield [sh("touch made"), call("run_js", code=script)]
        assert "no tool" in asked.results[0]["error"]
        ran, listed = asked.results[1]["result"]
        assert (ran["error"]["code"], listed["ok"]) == ("refused", True)
        return "ok"

    agent.do("try", "--tools", "sandbox_list,run_js")
    assert agent.beside().with_query(tools="run_js,other").tools() == ["run_js"]
    assert agent.beside().sh("ls") == "output"
    assert "the nearest is sandbox_run" in agent.fails("agent", "x", "--tools", "sandbox_rum")
    assert len(agent.ids()) == 1


@pytest.mark.concurrent
def test_calls_run_side_by_side_and_are_answered_in_order(agent, model):
    meet = "touch at-{0}; until [ $(ls at-* | wc -l) = 5 ]; do sleep 0.02; done; echo {0}"

    @model.script()
    def _(_):
        asked = yield [sh(meet.format(number)) for number in range(5)]
        assert [result["output"] for result in asked.results] == [f"{n}\n" for n in range(5)]
        asked = yield [sh(f"echo {number}") for number in range(40)]
        assert [int(result["output"]) for result in asked.results] == list(range(40))
        return "ok"

    agent.do("meet")


def test_a_write_waits_for_the_calls_before_it(agent, model):
    @model.script()
    def _(_):
        write = call("sandbox_write_file", path="f", content="second")
        asked = yield [sh("sleep 0.3; echo first >f"), write, sh("sleep 0.4; cat f")]
        return asked.results[2]["output"]

    assert agent.do("in order")[0] == "second\n"


def test_the_reply_is_shown_as_it_comes_and_cannot_drive_the_terminal(agent, model):
    seen = threading.Event()

    def stream():
        yield event({"content": "first\n"})
        assert seen.wait(PATIENCE_S)
        yield event({"content": "\x1b]0;title\x07\tend"}, "stop")

    model.says(Raw(200, stream()))
    process = agent.start("agent", "speak", bufsize=0)
    assert process.stdout.readline() == b"first\n"
    seen.set()
    assert agent.finish(process)[0] == b"?]0;title?\tend\n"


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        (Call("sandbox_run", '{"code": "echo hi'), '{"code": "echo hi, are not a JSON object'),
        (Call("sandbox_run", '["echo hi"]'), "not a JSON object"),
        (Call("sandbox_run", ""), "code"),
        (call("sandbox_run", code=7), "code"),
        (call("no_such_tool"), "no tool"),
    ],
)
def test_a_malformed_call_goes_back_as_an_error(agent, model, bad, complaint):
    @model.script()
    def _(_):
        asked = yield [bad, sh("echo fine")]
        assert complaint in asked.results[0]["error"]
        assert asked.results[1]["output"] == "fine\n"
        return "ok"

    agent.do("slip")


def test_the_models_key_reaches_neither_a_server_that_it_starts_nor_the_sandbox(
    agent, model, make_server
):
    server = make_server(start=False)
    (server.state / "hutch.yaml").write_text(json.dumps(server.settings))
    environments = {}

    @model.script()
    def _(_):
        for pid in parents():
            with suppress(OSError):
                if bytes(server.state) in Path(f"/proc/{pid}/cmdline").read_bytes():
                    environments[pid] = Path(f"/proc/{pid}/environ").read_bytes()
        asked = yield sh("env")
        assert "HOME=" in asked.result["output"]
        return "ok"

    del agent.env["HUTCH_URL"], agent.env["HUTCH_API_KEY"]
    process = agent.start("agent", "look", "--state", server.state)
    try:
        agent.finish(process)
    finally:
        (gateway,) = environments.keys() - {process.pid}
        os.kill(gateway, signal.SIGTERM)
        wait_for(lambda: name_of(gateway) is None or not children(gateway), "the server to leave")
    assert all(b"OPENAI_BASE_URL" in each for each in environments.values())
    assert not any(KEY.encode() in each for each in environments.values())
    assert KEY not in (agent.conversation() / "journal.jsonl").read_text()


def test_it_stops_at_the_limit_on_steps(agent, model):
    model.says(*[sh("echo x >>steps")] * 9)

    _, err = agent.do("loop", "--max-steps", "3", status=1)
    assert "stopped at the limit on steps, which is 3" in err
    assert agent.beside().sh("wc -l <steps") == "3"


def test_ctrl_c_cancels_the_running_command(agent, model):
    model.says([sh("sleep 999"), sh("sleep 999")])
    process = agent.start("agent", "wait", "--key", "k")
    agent.wait_for_sleepers("k", 2)
    process.send_signal(signal.SIGINT)
    assert b"--resume" in agent.finish(process, 130)[1]
    agent.wait_for_sleepers("k", 0)


def test_at_a_terminal_ctrl_c_ends_only_the_turn(agent, model):
    @model.script()
    def _(asked):
        assert asked.said == "wait"
        asked = yield sh("sleep 999")
        assert "interrupted" in asked.result["error"]
        assert asked.said == "say something"
        return "something"

    terminal = agent.in_terminal("agent", "--key", "k")
    terminal.expect("you> ")
    terminal.type("wait\n")
    agent.wait_for_sleepers("k", 1)
    terminal.type("\x03")
    terminal.expect("you> ")
    agent.wait_for_sleepers("k", 0)
    terminal.type("say something\n")
    terminal.expect("something\r\nyou> ")
    terminal.type("\x04")
    terminal.finish(0)


def test_each_line_of_the_input_is_a_task_in_one_conversation(agent, model):
    model.script()(lambda asked: f"{asked.said} is {len(asked.messages)}")

    out, _ = agent.do("-i", "zero", input=b"one\r\n\n  \ntwo")
    assert out == "zero is 2\none is 4\ntwo is 6\n"


def test_approval_is_asked_for_each_call_that_changes_something(agent, model):
    @model.script()
    def _(_):
        asked = yield [
            sh("touch allowed"),
            call("process_list"),
            sh("touch\ndenied"),
            sh("touch redirected"),
            sh("touch unanswered"),
        ]
        assert [result["success"] for result in asked.results] == [True, True, False, False, False]
        assert asked.results[3]["error"].endswith("They said: use /tmp")
        return "ok"

    _, err = agent.do("go", "--approve", input=b"y\nn\nuse /tmp\n")
    assert err.count("Allow it?") == 4
    assert "? sandbox_run\n    code: touch\n      | denied\n" in err
    assert agent.beside().sh("ls").split() == ["allowed", "output"]


def test_ctrl_c_at_the_question_makes_no_call(agent, model):
    model.says(sh("touch made"))
    terminal = agent.in_terminal("agent", "go", "--approve")
    terminal.expect("Allow it?")
    terminal.type("\x03")
    terminal.finish(130)
    assert agent.beside().sh("ls") == "output"


def test_old_output_goes_first_when_the_window_is_small(agent, model):
    model.models = [{"id": "small", "context_length": 8000}]

    @model.script()
    def _(_):
        for number in range(8):
            asked = yield [f"step {number}", sh(f"printf 'out-{number} %.0s' $(seq 800)")]
            assert asked.size < 8000 * 3
            assert asked.result["output"] == f"out-{number} " * 800
        text = json.dumps(asked.messages)
        assert "out-0 out-0" not in text
        assert "dropped to save room" in text
        assert all(f"step {number}" in text for number in range(8))
        asked = yield sh("seq 100000")
        assert asked.size < 8000 * 3
        assert "middle was cut" in asked.said
        assert asked.messages[1]["content"] == "the task"
        assert "step 0" in json.dumps(asked.messages)
        return "ok"

    agent.do("the task", "--tools", "sandbox_run")
    assert "out-0 out-0" in (agent.conversation() / "journal.jsonl").read_text()


def test_an_unknown_window_is_taken_for_100000_tokens(agent, model):
    model.models = None

    @model.script()
    def _(_):
        for _ in range(10):
            yield sh("head -c 45000 /dev/zero | tr '\\0' x")
        return "ok"

    agent.do("fill", "--model", "any")
    assert 200_000 < max(asked.size for asked in model.requests) < 300_000


def test_a_window_that_is_too_small_for_the_tools_is_said_to_be(agent):
    assert "--tools" in agent.do("x", "--context", "500", status=125)[1]


def test_a_task_that_is_too_long_costs_the_conversation_nothing(agent, model):
    model.script()(lambda asked: str(len(asked.messages)))
    agent.do("first", "--context", "4000", "--tools", "sandbox_run")
    assert "shorten the task" in agent.do("--resume", "x" * 20000, status=125)[1]
    assert agent.do("--resume", "second")[0] == "4\n"


def test_a_sandbox_that_cannot_be_made_is_reported_before_any_model_is_asked(agent, model):
    assert "nothing-like-it" in agent.fails("agent", "x", "--template", "nothing-like-it")
    assert not model.requests


def test_it_goes_on_after_the_server_restarts_during_a_call(agent, model, own):
    @model.script()
    def _(_):
        asked = yield sh("touch begun; sleep 999")
        assert "may or may not have been carried out" in asked.result["error"]
        asked = yield sh("ls")
        assert "begun" in asked.result["output"]
        return "ok"

    agent.api = own.api
    process = agent.start("agent", "go", "--key", "k", env=own.env())
    agent.wait_for_sleepers("k", 1)
    own.kill()
    own.start()
    assert agent.finish(process)[0] == b"ok\n"
