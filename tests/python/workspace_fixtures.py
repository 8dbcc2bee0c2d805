"""Fixtures for the tests of agents' workspaces, which load this file as a plugin."""

import base64
import hashlib
import json
import uuid
from urllib.parse import urlsplit

import pytest
from helpers import MULTIPART, multipart, output, pause, python_command, tenant, wait_for_state
from mcp_calls import Agent
from raw import Client
from server import Server

DATA = "/workspace/data"

# Prints the digest of each file's contents and of each link's target.
SURVEY = """
    import hashlib, json, os
    found = {}
    for above, directories, files in os.walk("."):
        for path in (f"{above}/{name}" for name in directories + files):
            if os.path.islink(path):
                found[path[1:]] = hashlib.sha256(os.fsencode(os.readlink(path))).hexdigest()
            elif os.path.isfile(path):
                found[path[1:]] = hashlib.sha256(open(path, "rb").read()).hexdigest()
    print(json.dumps(found))
"""

# Holds the file `mapped` open through a mapping, and writes to it when `/tmp/go` appears.
MAPPER = """
    import mmap, os, time
    with open("mapped", "w+b") as file:
        file.truncate(5)
        memory = mmap.mmap(file.fileno(), 5)
    memory[:] = b"first"
    open("/tmp/mapped", "w")
    while not os.path.exists("/tmp/go"):
        time.sleep(0.01)
    memory[:] = b"later"
    open("/tmp/done", "w")
    time.sleep(600)
"""


def until(test):
    """Shell text that waits for a condition inside the sandbox."""
    return f"until {test}; do sleep 0.01; done"


def write_through_a_mapping(agent):
    """Leaves `mapped` holding "later", with no event and no change of its times since "first"."""
    agent.ok("sandbox_run", code=python_command(MAPPER), background=True)
    agent.sh(until("[ -e /tmp/mapped ]"))
    assert agent.sh(f"touch /tmp/go; {until('[ -e /tmp/done ]')}; cat mapped") == "later"


def cid_of_digest(digest):
    return "b" + base64.b32encode(b"\x01\x55\x12\x20" + digest).decode().lower().rstrip("=")


def cid_of(contents):
    return cid_of_digest(hashlib.sha256(contents).digest())


def cids(files):
    return {path: cid_of(contents) for path, contents in files.items()}


def kept(agent, **query):
    """Each artifact's cid by its path, as it is stored now: unlike a tool, this syncs nothing."""
    found, query = {}, agent.query | query
    while True:
        reply = agent.client.get("/v1/artifacts", query=query)
        found |= {item["path"]: item["cid"] for item in reply.expect(200)}
        if not (token := reply.headers.get("X-Next-Token")):
            return found
        query["nextToken"] = token


def tree(agent):
    """What `kept` should be, going by the sandbox's files."""
    found = json.loads(agent.sh(python_command(SURVEY)))
    return {path: cid_of_digest(bytes.fromhex(digest)) for path, digest in found.items()}


def history(agent):
    """The path and cid of each version that has ended."""
    versions = agent.artifacts(include_history=True)
    return {(item["path"], item["cid"]) for item in versions if "endedAt" in item}


def upload(agent, path, contents):
    body = multipart(("file", "name", contents), ("path", None, path.encode()))
    return agent.client.post("/artifacts/upload", query=agent.query, headers=MULTIPART, body=body)


def follow(server, link):
    """Opens a link with no credentials."""
    parts = urlsplit(link)
    assert parts.port == server.api.address[1]
    return Client(server.url).get(f"{parts.path}?{parts.query}")


def objects(server):
    return list((server.state / "data/blobs").iterdir())


def inside(agent, sandbox_id):
    """Runs commands there behind the tools' back, so that nothing is synced and it stays idle."""
    token = agent.client.get(f"/sandboxes/{sandbox_id}").expect(200)["envdAccessToken"]
    return lambda script: output(agent.client.inside(sandbox_id, token), f"cd {DATA}; {script}")


def crash_host(server, sandbox_id):
    """Restarts it as if the host had gone down under that sandbox."""
    pause(server.api, sandbox_id, "filesystem")
    server.stop()
    boot_id = server.directory / "boot_id"
    boot_id.write_text(f"{uuid.uuid4()}\n")
    script = 'mount --bind "$0" /proc/sys/kernel/random/boot_id; exec "$@"'
    server.launcher = ["unshare", "--mount", "sh", "-ec", script, boot_id]
    server.start()


def outlast_idleness(agent):
    """Returns once a sandbox that was last used later than the agent's has been found idle."""
    for _ in range(2):  # Work that has just ended is given one more period.
        witness = agent.with_query(key=uuid.uuid4().hex, persistent="true", create="auto")
        witness.sh("true")
        wait_for_state(agent.client, witness.sandbox()["sandboxId"], "filesystem")


@pytest.fixture
def agent(api):
    """An agent of a new tenant of the shared server."""
    return Agent(api)


@pytest.fixture(scope="session")
def hasty_server():
    """A shared server whose sandboxes are soon idle, and whose artifacts have little room."""
    with Server(mcp={"idle_s": 1}, artifacts={"quota_mb": 3, "file_mb": 2}) as server:
        yield server


@pytest.fixture
def hasty(hasty_server):
    """An agent of a new tenant of that server."""
    name = f"test-{uuid.uuid4().hex[:12]}"
    yield Agent(tenant(hasty_server, name))
    hasty_server.operator.delete(f"/v1/tenants/{name}").expect(204)
