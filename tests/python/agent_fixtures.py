"""Fixtures for the tests of `hutch agent`, which load this file as a plugin."""

import re
import uuid
from contextlib import ExitStack

import pytest
from cli_fixtures import Hutch
from mcp_calls import Agent
from scripted_model import Model
from waiting import wait_for


class AgentCommand(Hutch):
    """A script's failure is raised in place of the exit status that it leads to."""

    def finish(self, process, status=0, input=None):
        try:
            return super().finish(process, status, input)
        finally:
            self.model.check()

    def do(self, *words, **options):
        """Returns both streams as text."""
        out, err = self.run("agent", *words, **options)
        return out.decode(), err.decode()

    def conversation(self):
        """The directory of the only one."""
        (only,) = self.conversations.iterdir()
        return only

    def beside(self, key=None):
        """An MCP client of the agent's sandbox."""
        return Agent(self.api, {"key": key or self.conversation().name})

    def sleepers(self, key):
        """How many `sleep 999` its sandbox has."""
        return int(self.beside(key).sh("pgrep -cfx 'sleep 999' || true"))

    def wait_for_sleepers(self, key, count):
        wait_for(lambda: self.sleepers(key) == count, f"{count} sleepers")

    def wait_for_journal(self, text):
        wait_for(lambda: text in (self.conversation() / "journal.jsonl").read_text(), text)


def conversation_id(stderr):
    return re.search(r"conversation (\S+),", stderr)[1]


@pytest.fixture
def model():
    with Model() as endpoint:
        yield endpoint
        endpoint.shutdown()
        endpoint.check_finished()


@pytest.fixture
def agent(server, model, tmp_path):
    """The program, as a tenant of the test's own, with a scripted model."""
    name = f"agent-{uuid.uuid4().hex[:12]}"
    key = server.operator.post("/v1/keys", {"name": name, "tenant": name}).expect(201)["key"]
    with ExitStack() as cleanups:
        program = AgentCommand(cleanups)
        program.env |= model.env | {"HUTCH_URL": server.url, "HUTCH_API_KEY": key}
        program.env["XDG_STATE_HOME"] = str(tmp_path / "state")
        program.model, program.tenant, program.api = model, name, server.api.with_key(key)
        program.conversations = tmp_path / "state/hutch-agent"
        yield program
    server.operator.delete(f"/v1/tenants/{name}").expect(204)
