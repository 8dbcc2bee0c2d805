"""A server, and the profile of its that is being tested."""

import os
import tempfile
import uuid
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from e2b import Sandbox
from helpers import attempt, create_on, sdk_options
from mcp_calls import Agent
from server import Server
from waiting import wait_for


@dataclass
class World:
    server: Server  # Tests stop it, kill it and start it again.
    profile: str
    template: str = "base"
    owner: tuple[int, int] = (4242, 4343)  # Of the host's folders that tests lend.
    leftovers: ExitStack = field(default_factory=ExitStack)

    @cached_property
    def listing(self):
        listed = self.server.operator.get("/v1/profiles").expect(200)
        (found,) = [each for each in listed if each["name"] == self.profile]
        return found

    @property
    def isolated(self):
        """If not, it is for the operator alone, and each sandbox works in a host's folder."""
        return self.listing["isolated"]

    def supports(self, feature):
        return self.listing["supports"][feature]

    @property
    def key(self):
        return self.server.key if self.isolated else self.server.operator_key

    @property
    def api(self):
        return self.server.api.with_key(self.key)

    @property
    def options(self):
        return sdk_options(self.server, self.key)

    def make_folder(self):
        folder = tempfile.TemporaryDirectory(prefix="hutch-folder-", dir="/var/tmp")
        path = Path(self.leftovers.enter_context(folder)).resolve()
        os.chown(path, *self.owner)
        return path

    def try_create(self, api=None, metadata=None, **fields):
        """The reply to a create over plain HTTP. What it makes is killed after the test."""
        api = api or self.api
        if not self.isolated and "hostMounts" not in fields:
            fields["hostMounts"] = [{"source": str(self.make_folder())}]
        metadata = {"hutch.profile": self.profile, **(metadata or {})}
        reply = api.post(
            "/v2/sandboxes", {"templateID": self.template, "metadata": metadata, **fields}
        )
        if reply.status == 201:
            self.leftovers.callback(api.delete, f"/sandboxes/{reply.json()['sandboxID']}")
        return reply

    def create(self, envs=None):
        """Through the SDK, unless it needs a folder, which no SDK can ask for."""
        if not self.isolated:
            return self.connect(self.try_create(envVars=envs or {}).expect(201)["sandboxID"])
        metadata = {"hutch.profile": self.profile}
        made = create_on(self.server, template=self.template, metadata=metadata, envs=envs)
        self.leftovers.callback(self.api.delete, f"/sandboxes/{made.sandbox_id}")
        return made

    def connect(self, sandbox_id):
        return Sandbox.connect(sandbox_id, **self.options)

    def agent(self, **query):
        """An MCP client with a workspace of its own."""
        query |= {"key": uuid.uuid4().hex, "profile": self.profile, "template": self.template}
        if not self.isolated:
            query["mount"] = str(self.make_folder())
        if not self.supports("stop"):
            query["persistent"] = "false"
        made = Agent(self.api, query)
        self.leftovers.callback(made.call, "sandbox_kill")
        return made


def is_alive(sandbox, pid):
    return attempt(sandbox, f"kill -0 {pid}").exit_code == 0


def wait_until_gone(sandbox, *pids):
    wait_for(lambda: not any(is_alive(sandbox, pid) for pid in pids), f"{pids} to end")


def first_line(handle):
    """Of the standard output of a command in the background."""
    text = ""
    for stdout, _, _ in handle:
        text += stdout or ""
        if "\n" in text:
            break
    return text.partition("\n")[0]
