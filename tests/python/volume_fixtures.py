"""Fixtures for the tests of volumes and host folders, which load this file as a plugin."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest
from e2b import Sandbox, Volume
from helpers import create
from raw import Client

OWNER, GROUP = 4242, 4343


class RawVolume:
    """A volume over plain HTTP, for any server and tenant."""

    def __init__(self, api, name="data", **fields):
        made = api.post("/volumes", {"name": name, **fields}).expect(201)
        self.id, self.name, self.token = made["volumeID"], name, made["token"]
        self.url = f"/volumes/{self.id}"
        self.client = Client(api.url, {"Authorization": f"Bearer {self.token}"})

    def request(self, method, kind, path, json=None, body=None, headers=None, **query):
        target, query = f"/volumecontent/{self.id}/{kind}", {"path": path, **query}
        return self.client.request(method, target, json, query=query, body=body, headers=headers)

    def put(self, path, body, **query):
        return self.request("PUT", "file", path, body=body, **query)

    def get(self, path, **options):
        return self.request("GET", "file", path, **options)

    def names(self):
        return sorted(entry["name"] for entry in self.request("GET", "dir", "/").expect(200))

    def begin_upload(self, path, length):
        """Returns a socket on which the server has asked for the body."""
        target = f"/volumecontent/{self.id}/file?path={path}&force=true"
        headers = {"Content-Length": str(length), "Expect": "100-continue"}
        connection = self.client.socket()
        connection.sendall(self.client.head("PUT", target, headers))
        assert connection.recv(4096).startswith(b"HTTP/1.1 100")
        return connection

    def at(self, path="/data"):
        """The fields that mount it in a new sandbox."""
        return {"volumeMounts": [{"name": self.name, "path": path}]}


@pytest.fixture
def volume(server):
    """The SDK's, on the shared server. Name it before `make_sandbox`, so that it goes last."""
    made = Volume.create(f"test-{uuid.uuid4().hex[:12]}")
    yield made
    Volume.destroy(made.volume_id)


@pytest.fixture
def folder():
    """An empty one that is not root's. /tmp may be a file system that cannot map ids."""
    made = Path(tempfile.mkdtemp(prefix="hutch-folder-", dir="/var/tmp")).resolve()
    os.chown(made, OWNER, GROUP)
    yield made
    shutil.rmtree(made)


def as_owner(folder, script):
    """Runs a script on the host, in the folder and as its owner."""
    status = folder.stat()
    return subprocess.run(
        ["sh", "-ec", script],
        cwd=folder,
        user=status.st_uid,
        group=status.st_gid,
        env={"PATH": os.defpath, "HOME": str(folder)},
        check=True,
        stdout=subprocess.PIPE,
        text=True,
    ).stdout.strip()


def owners(folder):
    return {(path.lstat().st_uid, path.lstat().st_gid) for path in folder.rglob("*")}


@pytest.fixture
def lend(server):
    """Makes an SDK's sandbox that has a folder, and is killed after the test."""
    with ExitStack() as sandboxes:

        def make(source, **fields):
            box, _ = create(server.operator, hostMounts=[{"source": str(source), **fields}])
            return sandboxes.enter_context(Sandbox.connect(box, api_key=server.operator_key))

        yield make
