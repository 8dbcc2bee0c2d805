"""`hutch agent`: finding the model, and what it does when the endpoint misbehaves."""

import json
import signal
import time
from email.utils import formatdate

import pytest
from scripted_model import KEY, Raw, event, refusal, sh

pytest_plugins = ["agent_fixtures"]


@pytest.mark.parametrize(
    ("env", "complaint"),
    [
        ({"OPENAI_BASE_URL": ""}, "there is no default"),
        ({"OPENAI_BASE_URL": "127.0.0.1/v1"}, "OPENAI_BASE_URL must be a URL"),
        ({"OPENAI_API_KEY": "a\nb: c"}, "line break"),
    ],
)
def test_a_bad_environment_is_refused(agent, env, complaint):
    assert complaint in agent.fails("agent", "task", env=env)
    assert not agent.conversations.exists()


def test_a_model_must_be_named_unless_there_is_only_one(agent, model):
    model.models = [{"id": "a"}, {"id": "b"}]
    assert "among the endpoint's 2: a, b" in agent.fails("agent", "task")
    model.models = None
    assert "answered with 404" in agent.fails("agent", "task")
    assert "in quotes" in agent.fails("agent", "fix", "it", "--model", "a")


def test_retry_after_is_honoured_as_seconds_and_as_a_date(agent, model):
    @model.script()
    def _(_):
        earliest = time.time() + 1.5
        yield refusal(429, "slow down", Retry_After="1.5")
        assert time.time() >= earliest
        earliest = int(time.time()) + 3
        yield refusal(503, "busy", Retry_After=formatdate(earliest, usegmt=True))
        assert time.time() >= earliest - 0.01
        return "ok"

    out, err = agent.do("task")
    assert out == "ok\n"
    assert "answered with 429: slow down; trying again in 1.5 s" in err


@pytest.mark.parametrize(
    "mishap",
    [
        lambda: Raw(502, [b"<html>Bad Gateway</html>"]),
        lambda: Raw(200, [event({"tool_calls": [{"function": {"name": "sandbox_kill"}}]})]),
        lambda: Raw(200, [b'data: {"error": {"message": "overloaded"}}\n\n']),
        lambda: Raw(200, [b"data: {broken\n\n"]),
        lambda: Raw(200, [event({"reasoning_content": "hm"}, "error")]),
    ],
)
def test_a_reply_that_fails_is_asked_for_again_and_leaves_no_trace(agent, model, mishap):
    @model.script()
    def _(first):
        again = yield mishap()
        assert again.messages == first.messages
        return "ok"

    assert agent.do("task")[0] == "ok\n"
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("reply", "attempts", "complaint"),
    [
        (
            refusal(401, f"the key {KEY} is wrong"),
            1,
            "(check OPENAI_API_KEY): the key [key] is wrong",
        ),
        (Raw(200, [event({}, "content_filter")]), 1, "content filter"),
        (Raw(200, [event({"reasoning_content": "hm"}, "length")]), 1, "limit on output"),
        (refusal(429, "no credit", "insufficient_quota"), 1, "no credit"),
        (refusal(429, "tomorrow", Retry_After="86400"), 1, "told to wait 86400 s"),
        (refusal(500, "broken", Retry_After="0"), 7, "broken"),
    ],
)
def test_it_gives_up_with_the_reason(agent, model, reply, attempts, complaint):
    model.says(*[reply] * 9)

    _, err = agent.do("task", status=125)
    assert complaint in err.splitlines()[-1]
    assert len(model.requests) == attempts


def test_ctrl_c_ends_the_wait_for_another_attempt(agent, model):
    model.says(refusal(429, "later", Retry_After="600"))
    process = agent.start("agent", "task", bufsize=0)
    assert b"conversation" in process.stderr.readline()
    assert b"trying again" in process.stderr.readline()
    process.send_signal(signal.SIGINT)
    agent.finish(process, 130)


def test_an_endpoint_that_refuses_the_option_for_parallel_calls_is_not_sent_it(agent, model):
    @model.script()
    def _(asked):
        assert asked.body["parallel_tool_calls"] is True
        asked = yield refusal(400, "Unsupported parameter: 'parallel_tool_calls'")
        assert "parallel_tool_calls" not in asked.body
        return "ok"

    agent.do("task")


def test_the_budget_shrinks_when_the_endpoint_finds_it_too_large(agent, model):
    @model.script()
    def _(_):
        yield sh("seq 5000")
        large = yield sh("seq 4000")
        smaller = yield refusal(400, "it exceeds the available context size")
        assert smaller.size < large.size - 20000
        assert smaller.said == large.said
        return "ok"

    agent.do("task", env={"OPENAI_API_KEY": "x"})


def test_a_reply_that_is_not_streamed_is_taken_too(agent, model):
    function = {"name": "sandbox_run", "arguments": json.dumps({"code": "echo hi"})}
    message = {"role": "assistant", "content": None, "tool_calls": [{"function": function}]}

    @model.script()
    def _(_):
        asked = yield Raw(200, {"choices": [{"message": message}]})
        assert asked.result["output"] == "hi\n"
        return Raw(200, {"choices": [{"message": {"content": "ok"}, "finish_reason": "length"}]})

    out, err = agent.do("task")
    assert out == "ok\n"
    assert "cut short" in err
