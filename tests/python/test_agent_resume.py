"""`hutch agent`: conversations are saved as they go, and can be taken up again."""

import json

from agent_fixtures import conversation_id
from scripted_model import call, refusal, sh

pytest_plugins = ["agent_fixtures"]


def echo(asked):
    """Replies with all that the user has said."""
    return " ".join(each["content"] for each in asked.messages if each["role"] == "user")


def test_a_killed_agent_resumes_in_the_same_sandbox(agent, model):
    @model.script()
    def _(_):
        yield sh("echo kept >/tmp/not-an-artifact")
        asked = yield [sh("echo quick"), sh("sleep 999"), call("spawn_worker", prompt="dawdle")]
        assert asked.body["model"] == "chosen"
        assert asked.results[0]["output"] == "quick\n"
        assert all("outcome is unknown" in result["error"] for result in asked.results[1:])
        assert "cut off" in asked.reports["worker-1"]["error"]
        asked = yield sh("cat /tmp/not-an-artifact")
        return asked.result["output"]

    model.says(sh("sleep 999"), cue="dawdle")
    process = agent.start("agent", "work", "--model", "chosen", bufsize=0)
    key = conversation_id(process.stderr.readline().decode())
    agent.wait_for_sleepers(key, 2)
    agent.wait_for_journal("quick\\\\n")
    assert "another `hutch agent`" in agent.fails("agent", "--resume")
    process.kill()
    process.wait()
    agent.wait_for_sleepers(key, 0)
    with (agent.conversation() / "journal.jsonl").open("a") as journal:
        journal.write('{"message": {"role": "to')

    assert agent.do("--resume")[0] == "kept\n"
    lines = (agent.conversation() / "journal.jsonl").read_text().splitlines()
    assert json.loads(lines[-1]) == {"message": {"role": "assistant", "content": "kept\n"}}


def test_resume_takes_an_id_or_the_latest_of_this_directory(agent, model, tmp_path):
    model.script()(echo)
    first = conversation_id(agent.do("a", cwd=tmp_path)[1])
    agent.do("b", cwd=tmp_path)
    agent.do("elsewhere", cwd="/")
    assert agent.do("--resume", "more", cwd=tmp_path)[0] == "b more\n"
    assert agent.do("--resume", first, "again", cwd="/")[0] == "a again\n"
    assert agent.do("--resume", cwd=tmp_path, input=b"typed\n")[0] == "a again typed\n"
    listed = json.loads(agent("agent", "--list", "--json"))
    assert [each["task"] for each in listed] == ["a", "b", "elsewhere"]
    assert first in agent("agent", "--list")
    assert agent.do("--resume", first[-6:], "too", cwd="/")[0] == "a again typed too\n"
    assert "3 conversations" in agent.fails("agent", "--resume", first[:6])
    assert "add --resume" in agent.fails("agent", first)

    assert "no conversation began in this directory" in agent.fails("agent", "--resume", cwd="/usr")
    assert "there is no conversation" in agent.fails("agent", "--resume", "20200101-000000-abcdef")
    assert "stays in its sandbox" in agent.fails("agent", "--resume", first, "--key", "other")


def test_what_restrained_a_conversation_holds_when_it_is_resumed(agent, model):
    @model.script()
    def _(_):
        asked = yield "ok"
        assert asked.tools == ["sandbox_run"]
        asked = yield sh("touch made")
        assert "refused" in asked.result["error"]
        return "ok"

    agent.do("begin", "--tools", "sandbox_run", "--net", "none")
    agent.do("--resume", "--approve")
    assert "Allow it?" in agent.do("--resume", "go", "--net", "none")[1]


def test_a_task_that_was_never_answered_is_kept_apart_from_the_next(agent, model):
    model.says(refusal(400, "no"))
    agent.do("delete it all", status=125)
    model.running.clear()
    model.script()(lambda asked: asked.said)
    assert agent.do("--resume", "list it")[0] == "list it\n"


def test_both_are_told_if_the_sandbox_has_been_replaced(agent, model):
    model.script()(lambda asked: str("has been replaced" in asked.system))
    agent.do("begin", "--key", "k")
    assert agent.do("--resume", "more")[0] == "False\n"
    agent("rm", *agent.ids())
    out, err = agent.do("--resume", "more")
    assert out == "True\n"
    assert "this is not the sandbox" in err


def test_a_journal_is_private_and_one_that_is_damaged_is_left_alone(agent, model):
    model.script()(echo)
    agent.do("a")
    journal = agent.conversation() / "journal.jsonl"
    assert (journal.stat().st_mode & 0o077, agent.conversation().stat().st_mode & 0o077) == (0, 0)
    start, *rest = journal.read_text().splitlines(keepends=True)
    for text, complaint in (
        ("".join([start, "{oops\n", *rest]), "line 2 is not JSON"),
        ("".join([start.replace('"version":1', '"version":2'), *rest]), "later release"),
    ):
        journal.write_text(text)
        assert complaint in agent.fails("agent", "--resume", agent.conversation().name)
        assert journal.read_text() == text
