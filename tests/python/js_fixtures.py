"""Running scripts and bundles, and answering the calls that they send back."""

import json

from server import children
from waiting import wait_for

APP = """const { defineTool, defineWorkflow, connection, connections, catalog } =
    require("executor:app");"""


def execute(api, code, **fields):
    return api.post("/v1/js/execute", {"code": code, **fields}).expect(200)


def result_of(api, code, **fields):
    outcome = execute(api, code, **fields)
    assert "error" not in outcome, outcome
    return outcome["result"]


def error_of(api, code, **fields):
    outcome = execute(api, code, **fields)
    assert outcome["result"] is None, outcome
    return outcome["error"]


def tool(members):
    """A bundle that defines a tool with these members."""
    return f"{APP} defineTool({{ {members} }});"


def publish(api, name, bundle, **fields):
    return api.request("PUT", f"/v1/apps/{name}", {"bundle": bundle, **fields})


def actions(api, **query):
    return api.get("/v1/actions", query=query).expect(200)


def workers(server):
    """Those that are running a script, and the spares."""
    return [pid for parent in children(server.pid, "hutch-js") for pid in children(parent)]


def busy_worker(server):
    def computing():
        for pid in workers(server):
            try:
                with open(f"/proc/{pid}/stat") as stat:
                    if int(stat.read().split()[13]) >= 5:  # ticks in user mode
                        return pid
            except (FileNotFoundError, ProcessLookupError):
                continue
        return None

    return wait_for(computing, "a worker to compute")


class Conversation:
    """A request that declares something, and the lines that come back."""

    def __init__(self, api, route, **body):
        self.api = api
        self.response = api.open("POST", f"/v1/js/{route}", body)
        assert self.response.status == 200, self.response.read()
        assert self.response.headers["Content-Type"] == "application/x-ndjson"
        self.declared = self.read("declared")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.response.close()

    def read(self, kind=None):
        line = json.loads(self.response.readline())
        assert kind in (None, line["type"]), line
        return line

    def answer(self, call, **answer):
        self.api.post(f"/v1/calls/{call['id']}", answer).expect(204)

    def finish(self, respond=None):
        """Answers each call with `respond(call)`. Returns the last line."""
        while (line := self.read())["type"] == "call":
            self.answer(line, result=respond(line))
        assert self.response.read() == b""
        return line
