"""A server whose e2b profile forwards to a second hutch."""

from contextlib import contextmanager
from dataclasses import dataclass

from helpers import create
from server import Server

PROFILE = {"hutch.profile": "e2b"}


@dataclass
class Pair:
    near: Server
    far: Server

    def aim(self, **e2b):
        """Sets the near one's settings, for its next start."""
        key_file = self.near.directory / "e2b.key"
        key_file.touch(0o600)
        key_file.write_text(self.far.key + "\n")
        urls = {"api_url": self.far.url, "sandbox_url": self.far.url}
        self.near.settings["e2b"] = {**urls, "api_key_file": key_file.name, **e2b}

    def create(self, **fields):
        return create(self.near.api, metadata=PROFILE, **fields)

    def listed(self, **query):
        """What the far one has."""
        found = []
        while True:
            reply = self.far.api.get("/v2/sandboxes", query=query)
            found += reply.expect(200)
            if not (token := reply.headers["X-Next-Token"]):
                return found
            query["nextToken"] = token

    def twin(self, sandbox_id):
        """The far one's account of a sandbox of the near one's."""
        (found,) = self.listed(metadata=f"hutch-sandbox={sandbox_id}")
        return self.far.api.get(f"/sandboxes/{found['sandboxID']}").expect(200)

    def twin_id(self, sandbox_id):
        return self.twin(sandbox_id)["sandboxID"]


@contextmanager
def paired(**e2b):
    with Server() as far:
        pair = Pair(Server(), far)
        pair.aim(**e2b)
        with pair.near:
            yield pair
