"""A state directory whose file system is full, and a pool that sandboxes have filled together."""

import errno
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from helpers import (
    MIB,
    OCTET_STREAM,
    create,
    listed_ids,
    log_of,
    output,
    pause,
    reasons_for_ending,
    refusal,
    resume,
    state_of,
    tenant,
    try_create,
    wait_for_state,
    wait_until_removed,
)
from mcp_calls import Agent
from pressure import Bystander, check_a_whole_life, check_calm
from server import BASE, Server
from waiting import wait_for
from workspace_fixtures import kept, upload

HOLD_MOUNT = 'mount -o loop,noinit_itable "$0" "$1"; echo; exec cat'
FILL = """
    for size in 256M 32M 4M 512K 64K 4K; do
        while fallocate -l $size fill-$((count += 1)); do :; done
    done 2> /dev/null
"""


@contextmanager
def on_small_disk(**settings):
    """A server on an ext4 of its own, which is mounted only in a namespace that they share."""
    server = Server(share_base=False, **settings)
    image = server.directory / "disk.img"
    mkfs = ["mkfs.ext4", "-q", "-E", "lazy_itable_init,lazy_journal_init", image, "2G"]
    subprocess.run(mkfs, check=True, stdout=subprocess.DEVNULL)
    hold = ["unshare", "--mount", "sh", "-ec", HOLD_MOUNT, image, server.state]
    with subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline(), "the disk could not be mounted"
        server.launcher = ["nsenter", "--mount", "--target", str(holder.pid)]
        server.state = Path(f"/proc/{holder.pid}/root{server.state}")
        (BASE / "layers").mkdir(mode=0o700, parents=True, exist_ok=True)
        (server.state / "layers").symlink_to(BASE / "layers")
        with server:
            yield server


@contextmanager
def filled(server):
    """Another program has taken every block, even those that are kept for root."""
    with tempfile.TemporaryFile(dir=server.state) as ballast:
        size = 1024 * MIB
        while size >= 512:
            try:
                os.posix_fallocate(ballast.fileno(), os.fstat(ballast.fileno()).st_size, size)
            except OSError as failure:
                assert failure.errno == errno.ENOSPC
                size //= 2
        yield


def use_up_the_database(api, sandbox_id):
    """Its log of writes may have had a little room of its own."""
    for seconds in range(600, 3000):
        if (reply := api.post(f"/sandboxes/{sandbox_id}/timeout", {"timeout": seconds})).body:
            return refusal(reply, 507)
    raise AssertionError("the database still takes writes")


def is_serving(server):
    with suppress(ConnectionError):
        return server.api.get("/health").status == 204


@pytest.fixture(scope="module")
def small():
    with on_small_disk(storage={"pool_gb": 1, "reserve_mb": 64}) as server:
        yield server


def test_on_a_full_disk_sandboxes_work_and_what_needs_room_is_refused_until_there_is_some(small):
    bystander, agent = Bystander(small.api), Agent(tenant(small, "agent"))
    agent.sh("echo early > early")
    with filled(small):
        assert "disk" in use_up_the_database(small.api, bystander.id)
        for _ in range(8):
            bystander.check()
            log_of(small.api, bystander.id)
            assert "disk" in refusal(try_create(small.api), 507)
        for path in (f"/sandboxes/{bystander.id}/{end}" for end in ("pause", "snapshots")):
            refusal(small.api.post(path, {}), 507)
        (copy,) = small.api.post(f"/sandboxes/{bystander.id}/fork", {}).expect(201)
        assert copy["error"]["code"] == 507
        refusal(small.operator.post("/v1/keys", {"name": "late"}), 507)
        for size in (10, 2 * MIB):
            reply = upload(agent, "refused", os.urandom(size))
            assert reply.status in (503, 507) and "disk" in reply.json()["message"], reply
        result = agent.call("sandbox_run", code="echo late > late; cat early")
        assert result["output"] == "early\n" and "disk" in result["warning"], result
        assert state_of(small.api, bystander.id) == "running"
        bystander.check()
        check_calm(small)

    assert sum(" started: " in line for line in log_of(small.api, bystander.id)) == 9
    agent.sh("true")
    assert kept(agent).keys() == {"/early", "/late"}
    pause(small.api, bystander.id, "filesystem")
    resume(small.api, bystander.id)
    bystander.check()
    check_a_whole_life(small.api)


def test_a_kill_on_a_full_disk_works_and_is_recorded_once_there_is_room(small):
    api = tenant(small, "killer")
    running, paused, other = Bystander(api), Bystander(api), Bystander(small.api)
    pause(api, paused.id, "filesystem")
    with filled(small):
        use_up_the_database(small.api, other.id)
        for doomed in (running, paused):
            doomed.kill()
            wait_until_removed(small, doomed.id)
        assert listed_ids(api) == []
    ended = {running.id: "killed", paused.id: "killed"}
    wait_for(lambda: reasons_for_ending(api) == ended, "the kills to be recorded")
    small.operator.delete("/v1/tenants/killer").expect(204)


def test_a_pause_that_falls_due_on_a_full_disk_is_put_off_and_loses_nothing(small):
    sandbox_id, envd = create(small.api, autoPause=True)
    other = Bystander(small.api)
    output(envd, "echo kept > note")
    small.api.post(f"/sandboxes/{sandbox_id}/timeout", {"timeout": 2}).expect(204)
    with filled(small):
        use_up_the_database(small.api, other.id)
        wait_for(lambda: f"pausing sandbox {sandbox_id}" in small.log(), "the pause to be tried")
        assert output(envd, "cat note") == "kept"
        check_calm(small)
    wait_for_state(small.api, sandbox_id, "full")
    resume(small.api, sandbox_id)
    assert output(envd, "cat note") == "kept"


@pytest.mark.parametrize("end", [Server.stop, Server.kill], ids=["stop", "kill"])
def test_a_server_starts_on_a_full_disk_and_has_lost_nothing(small, end):
    running, paused, killed = (Bystander(small.api) for _ in range(3))
    for bystander in (running, paused):
        bystander.check()
    pause(small.api, paused.id, "filesystem")
    with ThreadPoolExecutor() as threads:
        with filled(small):
            use_up_the_database(small.api, running.id)
            killed.kill()
            end(small)
            published = threads.submit(small.start)  # Which waits for the file with its URL.
            wait_for(lambda: published.done() or is_serving(small), "the server to start")
            assert not published.done(), published.result()
            running.check()
            assert killed.id not in listed_ids(small.api)
        published.result()
    resume(small.api, paused.id)
    paused.check()
    check_a_whole_life(small.api)


def test_a_sandbox_that_fills_the_disk_of_plain_directories_can_be_killed():
    with on_small_disk(storage={"driver": "directory", "reserve_mb": 64}) as server:
        bystander, hog = Bystander(server.api), Bystander(server.api)
        bystander.check()
        output(hog.envd, FILL)
        use_up_the_database(server.api, bystander.id)
        refusal(try_create(server.api), 507)
        assert output(bystander.envd, "cat notes/*") == bystander.written[0]
        hog.kill()
        wait_until_removed(server, hog.id)
        bystander.check()
        check_a_whole_life(server.api)


def test_a_pool_that_sandboxes_have_filled_together_loses_nothing_and_recovers(make_server):
    server = make_server(storage={"pool_gb": 1, "reserve_mb": 64})
    bystander, paused, *hogs = (Bystander(server.api) for _ in range(4))
    bystander.check()
    paused.check()
    pause(server.api, paused.id, "filesystem")
    for hog in hogs:
        output(hog.envd, FILL)

    large = bystander.envd.post("/files?path=large", body=bytes(8 * MIB), headers=OCTET_STREAM)
    assert "space" in refusal(large, 507)
    for reply in (try_create(server.api), server.api.post(f"/sandboxes/{paused.id}/snapshots", {})):
        refusal(reply, 507)
    everyone = {sandbox.id for sandbox in (bystander, paused, *hogs)}
    wait_for(lambda: server.disks() == everyone, "what was refused to be removed")
    pause(server.api, bystander.id, "filesystem")
    server.restart()
    for sandbox in (bystander, paused):
        resume(server.api, sandbox.id)
        assert output(sandbox.envd, "ls; cat notes/*") == f"notes\n{sandbox.written[0]}"
    check_calm(server)

    hogs[0].kill()
    wait_for(lambda: try_create(server.api).status == 201, "the space to come back")
    bystander.check()


def test_the_room_that_a_pool_keeps_for_metadata_does_not_pass_for_free(make_server):
    server = make_server(spares=3)
    (_, first), (_, second) = create(server.api), create(server.api)
    output(first, "fallocate -l 1400M fill")
    assert "No space" in output(second, "dd if=/dev/zero of=fill bs=1M count=900 2>&1 || true")

    # What btrfs has set aside and not used comes and goes, as it tidies up after each attempt.
    for _ in range(10):
        refusal(try_create(server.api), 507)
