"""A chat endpoint that speaks OpenAI's wire format, and says what a test has scripted.

A script is a generator. It yields each reply, and is sent the request that follows.
"""

import itertools
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test-9f3c1d7b5e"
IDS = itertools.count()


@dataclass
class Call:
    name: str
    arguments: str


def call(tool, /, **arguments):
    return Call(tool, json.dumps(arguments, ensure_ascii=False))


def sh(code):
    return call("sandbox_run", code=code)


@dataclass
class Raw:
    """A reply that is sent as it is. A body that is not bytes is sent as JSON."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


def refusal(status, message, code=None, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Raw(status, {"error": {"message": message, "code": code}}, named)


def event(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    chunk = {"object": "chat.completion.chunk", "choices": [choice]}
    return f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n".encode()


def pieces(text, size):
    return [text[at : at + size] for at in range(0, len(text), size)]


def events(reply):
    """The stream of text, a call, or a list of those. The calls' arguments are interleaved."""
    parts = reply if isinstance(reply, list) else [reply]
    calls = [part for part in parts if isinstance(part, Call)]
    yield event({"role": "assistant", "content": ""})
    for part in parts:
        if isinstance(part, str):
            yield from (event({"content": piece}) for piece in pieces(part, 5))
    for index, each in enumerate(calls):
        function = {"name": each.name, "arguments": ""}
        opening = {"index": index, "id": f"call_{next(IDS)}", "type": "function"}
        yield event({"tool_calls": [opening | {"function": function}]})
    for row in itertools.zip_longest(*(pieces(each.arguments, 16) for each in calls)):
        for index, piece in enumerate(row):
            if piece:
                yield event({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield event({}, "tool_calls" if calls else "stop")
    yield b'data: {"choices": [], "usage": {"prompt_tokens": 1}}\n\n'
    yield b"data: [DONE]\n\n"


class Request:
    def __init__(self, raw, headers):
        self.size, self.headers, self.body = len(raw), headers, json.loads(raw)
        self.messages = self.body["messages"]
        self.system = self.messages[0]["content"]
        self.said = self.messages[-1]["content"]
        self.tools = [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def results(self):
        """Of the last calls that were made, parsed."""
        newest = itertools.dropwhile(lambda m: m["role"] != "tool", reversed(self.messages))
        given = list(itertools.takewhile(lambda m: m["role"] == "tool", newest))
        return [json.loads(message["content"]) for message in reversed(given)]

    @property
    def reports(self):
        """Those of workers in the last message, by name."""
        found = map(json.loads, re.findall(r"^This line is a worker's.*?: (.*)$", self.said, re.M))
        return {report["worker"]: report for report in found}

    @property
    def result(self):
        (only,) = self.results
        return only

    def check(self):
        """What strict servers insist on."""
        assert self.body["stream"] is True
        assert self.body.get("tools") != []
        assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in self.tools)
        assert len(set(self.tools)) == len(self.tools)
        roles = [message["role"] for message in self.messages]
        assert roles[:2] == ["system", "user"]
        assert roles[-1] in ("user", "tool")
        assert not {("user", "user"), ("tool", "user")} & {*itertools.pairwise(roles)}
        assert all(m["content"] or m.get("tool_calls") for m in self.messages)
        owed = []
        for message in self.messages:
            if message["role"] == "tool":
                assert message["tool_call_id"] == owed.pop(0)
                continue
            assert not owed, "a call has no result"
            for each in message.get("tool_calls", []):
                assert isinstance(json.loads(each["function"]["arguments"]), dict)
                owed.append(each["id"])
        assert not owed, "a call has no result"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        listed = self.path == "/v1/models" and self.server.models is not None
        self.send(Raw(200, {"data": self.server.models}) if listed else refusal(404, "no"))

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            assert self.path == "/v1/chat/completions"
            reply = self.server.answer(Request(raw, self.headers))
        except BaseException as failure:
            self.server.failures.append(failure)
            reply = refusal(400, f"the script failed: {failure!r}")
        self.send(reply if isinstance(reply, Raw) else Raw(200, events(reply)))

    def send(self, reply):
        is_json = isinstance(reply.body, dict)
        self.send_response(reply.status)
        self.send_header("Content-Type", "application/json" if is_json else "text/event-stream")
        for header in reply.headers.items():
            self.send_header(*header)
        self.end_headers()
        for piece in [json.dumps(reply.body).encode()] if is_json else reply.body:
            self.wfile.write(piece)

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.models = [{"id": "scripted"}]
        self.optional = set()
        self.scripts, self.running, self.requests, self.failures = {}, {}, [], []
        self.env = {
            "OPENAI_BASE_URL": f"http://127.0.0.1:{self.server_port}/v1",
            "OPENAI_API_KEY": KEY,
        }
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def script(self, cue=""):
        """For the agent whose prompt or task has `cue`; the longest cue wins.

        The function is given the first request, and may be a plain one that returns text. Once it
        has ended, it starts afresh.
        """
        return lambda function: self.scripts.update({cue: function})

    def says(self, *replies, cue=""):
        """Unlike a script, these need not all be asked for."""
        self.scripts[cue] = lambda _: (reply for reply in replies)
        self.optional.add(cue)

    def answer(self, request):
        self.requests.append(request)
        request.check()
        opening = request.system + request.messages[1]["content"]
        cue = max((cue for cue in self.scripts if cue in opening), key=len)
        try:
            if cue in self.running:
                return self.running[cue].send(request)
            script = self.scripts[cue](request)
            if isinstance(script, str):
                return script
            self.running[cue] = script
            return next(script)
        except StopIteration as end:
            del self.running[cue]
            return end.value

    def handle_error(self, *_):
        """An agent that is interrupted hangs up."""

    def check(self):
        if self.failures:
            raise self.failures.pop(0)

    def check_finished(self):
        """A script that is left half way has not made its later assertions."""
        self.check()
        assert self.running.keys() <= self.optional
