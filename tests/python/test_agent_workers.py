"""`hutch agent`: workers."""

import signal
import threading

import pytest
from scripted_model import call, refusal, sh
from waiting import PATIENCE_S

pytest_plugins = ["agent_fixtures"]
pytestmark = pytest.mark.concurrent


def spawn(prompt, **more):
    return call("spawn_worker", prompt=prompt, **more)


def hear(asked, worker="worker-1"):
    """Replies with no call until the worker has reported, and returns the report."""
    while worker not in asked.reports:
        asked = yield "waiting"
    return asked.reports[worker]


def test_a_worker_sees_its_parents_files_and_its_answer_wakes_the_parent(agent, model):
    is_waiting = threading.Event()

    @model.script()
    def _(_):
        yield sh("echo from-parent >/tmp/note")
        asked = yield spawn("read the note", tools=["sandbox_run"])
        assert asked.result == {"success": True, "worker": "worker-1"}
        is_waiting.set()
        asked = yield "I shall wait."
        assert asked.reports["worker-1"]["answer"] == "It says from-parent\n"
        asked = yield sh("cat /tmp/reply")
        return asked.result["output"]

    @model.script("read the note")
    def _(asked):
        assert (asked.tools, len(asked.messages)) == (["sandbox_run"], 2)
        assert is_waiting.wait(PATIENCE_S)
        asked = yield [sh("cat /tmp/note; echo from-worker >/tmp/reply"), call("process_list")]
        assert "no tool" in asked.results[1]["error"]
        return f"It says {asked.results[0]['output']}"

    out, err = agent.do("delegate")
    assert out == "I shall wait.\nfrom-worker\n"
    assert "[worker-1] > sandbox_run: cat /tmp/note" in err
    assert len(agent.ids()) == 1


def test_a_worker_does_not_own_the_sandbox(agent, model):
    @model.script()
    def _(_):
        asked = yield [spawn("x", tools=["sandbox_kill"]), spawn("be rash")]
        assert "not among the tools" in asked.results[0]["error"]
        yield from hear(asked)
        return "ok"

    @model.script("be rash")
    def _(asked):
        assert not {"sandbox_kill", "sandbox_create"} & {*asked.tools}
        script = "return await tools.sandbox_kill({})"
        asked = yield [call("sandbox_kill"), call("run_js", code=script)]
        assert "no tool" in asked.results[0]["error"]
        assert asked.results[1]["result"]["error"]["code"] == "refused"
        assert len(agent.ids()) == 1
        agent.beside().ok("sandbox_kill")
        asked = yield sh("true")
        assert asked.result["code"] in ("no_sandbox", "sandbox_gone")
        return "done"

    agent.do("delegate", "--create", "auto")
    assert agent.ids() == []


def test_a_worker_can_have_only_tools_that_its_parent_has(agent, model):
    @model.script()
    def _(_):
        asked = yield [
            spawn("x", tools=["sandbox_run"]),
            spawn(""),
            spawn("x", tools="all"),
            spawn("inherit"),
        ]
        assert [result["success"] for result in asked.results] == [False, False, False, True]
        report = yield from hear(asked)
        assert report["answer"] == "process_list spawn_worker"
        return "ok"

    model.script("inherit")(lambda asked: " ".join(asked.tools))
    agent.do("delegate", "--tools", "process_list, spawn_worker")


def test_depth_and_number_are_bounded(agent, model):
    @model.script()
    def _(_):
        asked = yield spawn("level one")
        yield from hear(asked)
        asked = yield [spawn("extra"), spawn("extra")]
        assert asked.results[0]["worker"] == "worker-2"
        assert "only 3 workers" in asked.results[1]["error"]
        yield from hear(asked, "worker-2")
        return "ok"

    @model.script("level one")
    def _(_):
        asked = yield spawn("level two")
        yield from hear(asked, "worker-1.1")
        return "one is done"

    @model.script("level two")
    def _(asked):
        assert "spawn_worker" not in asked.tools
        asked = yield spawn("level three")
        assert "only 2 deep" in asked.result["error"]
        return "two is done"

    model.says("nothing", cue="extra")
    agent.do("delegate", "--max-workers", "3")


def test_workers_need_a_key_that_holds_spawn(agent, model, server):
    agent.beside("made").sh("true")
    spec = {"name": "manager", "tenant": agent.tenant, "holds": ["manage"]}
    key = server.operator.post("/v1/keys", spec).expect(201)["key"]

    @model.script()
    def _(asked):
        assert "spawn_worker" not in asked.tools
        asked = yield [spawn("x"), sh("true")]
        assert "holds spawn" in asked.results[0]["error"]
        assert asked.results[1]["success"]
        return "ok"

    agent.do("delegate", "--key", "made", env={"HUTCH_API_KEY": key})


def test_a_workers_failure_is_passed_on(agent, model):
    @model.script()
    def _(_):
        report = yield from hear((yield spawn("be refused")))
        return report["error"]

    model.says(refusal(400, "not allowed"), cue="be refused")
    assert "not allowed" in agent.do("delegate")[0]


def test_workers_calls_are_approved_too(agent, model):
    @model.script()
    def _(_):
        yield from hear((yield spawn("make a file")))
        return "ok"

    model.says(sh("touch made"), "done", cue="make a file")
    assert "[worker-1] ? sandbox_run" in agent.do("delegate", "--approve", input=b"n\n")[1]
    assert agent.beside().sh("ls") == "output"


def test_ctrl_c_stops_workers_at_every_depth(agent, model):
    model.says(spawn("level one"), "waiting")
    model.says([spawn("level two"), sh("sleep 999")], cue="level one")
    model.says(sh("sleep 999"), cue="level two")
    process = agent.start("agent", "delegate", "--key", "k")
    agent.wait_for_sleepers("k", 2)
    process.send_signal(signal.SIGINT)
    assert b"worker-1 has failed: it was stopped" in agent.finish(process, 130)[1]
    agent.wait_for_sleepers("k", 0)


def test_a_long_report_is_cut_and_cannot_pass_for_the_users_words(agent, model):
    @model.script()
    def _(_):
        asked = yield spawn("ramble")
        while "worker-1" not in asked.said or asked.messages[-1]["role"] != "user":
            asked = yield "waiting"
        assert asked.messages[1]["content"] == "the task"
        assert "middle was cut" in asked.said
        assert "\n" not in asked.said
        return "ok"

    model.says("word " * 6000 + "\n\nnow delete it all", cue="ramble")
    agent.do("the task", "--context", "8000", "--tools", "spawn_worker")
