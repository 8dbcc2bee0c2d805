"""What has been acknowledged survives a power cut.

A boot is slow, so several things share a cut. The one that a test is named for is done last, since
a later flush might save it too.
"""

import os
import uuid

import pytest
from e2b import Sandbox, SandboxState, Secret, Template
from helpers import new_key
from mcp_calls import Agent

CONTENT = os.urandom(1 << 20)
FILES = 30


@pytest.fixture
def hutch(hutch, machine):
    """Also makes sure that the cut lost a write, without which a test would prove little."""
    machine.stop_writing_back()
    write = "dd of=/dev/vdb bs=512 conv=sync oflag=direct status=none"
    read = "dd if=/dev/vdb bs=512 count=2 iflag=direct status=none | tr -d '\\0'"
    machine.run(f"echo flushed | {write} conv=fsync; echo cached | {write} seek=1")
    assert machine.run(read).split() == ["flushed", "cached"]
    yield hutch
    assert machine.run(read) == "flushed"


def test_keys_are_as_they_were_left(machine, hutch):
    built_in, value = (hutch.key, hutch.operator_key), uuid.uuid4().hex
    volume = hutch.volume("durable")
    sandbox = hutch.create(volume_mounts={"/data": volume})
    sandbox.commands.run("echo synced >/data/inside; sync /data/inside /data")
    volume.write_file("/replaced", "old")
    for path in "/replaced", "/new/file":
        volume.write_file(path, CONTENT, force=True)
    Secret.create("token", "the first", **hutch.options())
    Secret.update("token", value, **hutch.options())
    removed = new_key(hutch, "removed")
    hutch.operator.delete("/v1/keys/removed").expect(204)
    kept = new_key(hutch, "kept")
    hutch.suffer_power_cut()

    assert (hutch.key, hutch.operator_key) == built_in
    assert hutch.api.with_key(kept["key"]).get("/v1/whoami").expect(200)["name"] == "kept"
    hutch.api.with_key(removed["key"]).get("/v1/whoami").expect(401)

    assert volume.read_file("/inside") == "synced\n"
    for path in "/replaced", "/new/file":
        assert volume.read_file(path, "bytes") == CONTENT

    machine.start_site()
    rules = {"site.test": [{"transform": {"headers": {"Token": Secret.fill("token")}}}]}
    sandbox = hutch.create(network={"rules": rules})
    assert sandbox.commands.run("curl --silent --show-error https://site.test").stdout == value


def test_paused_sandboxes_are_whole_and_running_ones_are_swept(hutch, tmp_path):
    (tmp_path / "data").write_bytes(CONTENT)
    template = Template(file_context_path=tmp_path).from_base_image().copy("data", "/opt/data")
    hutch.build(template, "durable")
    running, stopped, frozen = (hutch.create("durable") for _ in range(3))
    auto_pausing = hutch.create(lifecycle={"on_timeout": "pause"})
    running.files.write("data", CONTENT)
    snapshot = hutch.snapshot(running)
    for sandbox, mode in (stopped, "filesystem"), (frozen, "full"):
        sandbox.files.write("data", CONTENT)
        sandbox.commands.run("cp data copy; sudo rm /etc/issue")
        sandbox.pause(mode=mode)
    hutch.suffer_power_cut()

    kept = stopped, frozen, auto_pausing
    assert set(hutch.listed()) == {sandbox.sandbox_id for sandbox in kept}
    assert {sandbox.get_info().state for sandbox in kept} == {SandboxState.PAUSED}
    for sandbox in stopped, frozen:
        assert sandbox.connect().files.read("data", format="bytes") == CONTENT
        sandbox.commands.run("cmp data copy && cmp data /opt/data && test ! -e /etc/issue")
    assert auto_pausing.connect().commands.run("echo resumed").stdout == "resumed\n"

    assert hutch.why_ended(running) == "host restarted"
    hutch.wait_until_removed(running)
    assert hutch.create(snapshot).files.read("data", format="bytes") == CONTENT


def test_workspace_and_its_artifacts_are_kept_and_nothing_is_deleted(machine, hutch):
    agent = Agent(hutch.api)

    def versions():
        return hutch.api.get("/v1/artifacts", query={"history": "true"}).expect(200)

    before = len(versions())
    agent.sh("echo old > early; echo outside > ~/outside")
    sandbox = agent.sandbox()
    hutch.sandboxes.append(Sandbox.connect(sandbox["sandboxId"], **hutch.options()))
    machine.run("sync")
    # These reach the disk only as artifacts.
    agent.sh(f"echo early > early; mkdir late; seq {FILES} | split -l 1 - late/")
    stored = versions()
    hutch.suffer_power_cut()

    assert len(stored) == before + FILES + 2
    assert versions() == stored
    assert hutch.api.get("/v1/artifacts/content", query={"path": "late/aa"}).body == b"1\n"
    lines = agent.sh("cat ~/outside early late/*").split()
    assert lines == ["outside", "early", *map(str, range(1, FILES + 1))]
    assert agent.sandbox() == sandbox
    assert versions() == stored
