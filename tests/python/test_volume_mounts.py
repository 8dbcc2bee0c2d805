"""Volumes in sandboxes, their quota, and what they outlive."""

import os

import pytest
from helpers import (
    MIB,
    at_once,
    attempt,
    create,
    each_pause,
    fork,
    listed_ids,
    output,
    pause,
    python_command,
    reasons_for_ending,
    refusal,
    resume,
    sh,
    snapshot,
    tenant,
    try_create,
)
from server import SMALL_POOL
from volume_fixtures import RawVolume
from waiting import wait_for

pytest_plugins = ["volume_fixtures"]


def test_sandboxes_and_the_api_share_files_and_agree_on_their_owners(volume, make_sandbox):
    volume.write_file("/api", "from the API\n")
    first = make_sandbox(volume_mounts={"/data": volume})
    second = make_sandbox(volume_mounts={"/home/user/new/place": volume.name})
    sh(first, "cd /data; echo more >>api; touch user; sudo touch root")
    second.files.write("new/place/upload", "uploaded")

    listing = "stat -c '%n %U:%G' api root upload user"
    expected = "api user:user\nroot root:root\nupload user:user\nuser user:user"
    assert sh(first, listing, cwd="/data") == sh(second, listing, cwd="new/place") == expected
    assert attempt(second, "echo >new/place/root").exit_code != 0
    assert sh(second, "stat -c %U new") == "user"
    assert first.get_info().volume_mounts == [{"name": volume.name, "path": "/data"}]

    first.kill()
    second.kill()
    owners = {entry.name: entry.uid for entry in volume.list("/")}
    assert owners == {"api": 1000, "root": 0, "upload": 1000, "user": 1000}
    assert sh(make_sandbox(volume_mounts={"/v": volume}), "cat /v/api") == "from the API\nmore"


def test_a_lock_holds_across_sandboxes(volume, make_sandbox):
    holder, other = (make_sandbox(volume_mounts={"/data": volume}) for _ in range(2))
    holder.commands.run("flock /data/lock sh -c 'touch /data/held; sleep 999'", background=True)
    wait_for(lambda: volume.exists("/held"), "the lock")
    assert attempt(other, "flock --nonblock /data/lock true").exit_code == 1
    holder.kill()
    sh(other, "flock /data/lock true")


def test_a_bad_mount_makes_no_sandbox(api):
    RawVolume(api)
    paths = ["", "/", "data", "/a/../b", "/a//b", "/proc/x", "/dev", "/etc/passwd", "/bin/x"]
    for places in [
        *([path] for path in paths),
        ["/" + "x" * 2000],
        ["/a", "/a/"],
        ["/a/b", "/a"],
        [f"/{i}" for i in range(17)],
    ]:
        mounts = [{"name": "data", "path": path} for path in places]
        refusal(try_create(api, volumeMounts=mounts), 400)
    for mounts in [{"name": "data"}], [{"path": "/a"}], ["data"], {"/a": "data"}:
        refusal(try_create(api, volumeMounts=mounts), 400)
    assert listed_ids(api) == []


def test_sixteen_mounts_fit(api):
    RawVolume(api).put("/note", b"x").expect(201)
    _, envd = create(api, volumeMounts=[{"name": "data", "path": f"/m/{i}"} for i in range(16)])
    assert output(envd, "cat /m/*/note") == "x" * 16


@each_pause
def test_a_paused_sandbox_holds_its_volume_and_resumes_to_its_changes(api, kind):
    raw = RawVolume(api)
    box, envd = create(api, **raw.at())
    assert box in refusal(api.delete(raw.url), 409)
    pause(api, box, kind)
    raw.put("/note", b"meanwhile").expect(201)
    assert box in refusal(api.delete(raw.url), 409)
    resume(api, box)
    assert output(envd, "echo ' too' >>/data/note; cat /data/note") == "meanwhile too"
    api.delete(f"/sandboxes/{box}").expect(204)
    api.delete(raw.url).expect(204)


def test_a_fork_shares_the_volume_and_a_snapshot_has_none_of_it(api):
    raw = RawVolume(api)
    box, envd = create(api, **raw.at())
    ((copy, inside_copy),) = fork(api, box)
    output(inside_copy, "echo shared >/data/note")
    assert output(envd, "cat /data/note") == "shared"
    assert output(create(api, templateID=snapshot(api, box))[1], "ls -A /data") == ""
    api.delete(f"/sandboxes/{box}").expect(204)
    assert copy in refusal(api.delete(raw.url), 409)


@pytest.mark.concurrent
def test_a_mount_and_a_deletion_at_once_never_both_succeed(api):
    for i in range(6):
        raw = RawVolume(api, f"v{i}")
        made, deleted = at_once(
            [lambda raw=raw: try_create(api, **raw.at()), lambda raw=raw: api.delete(raw.url)]
        )
        assert (made.status, deleted.status) in [(201, 409), (404, 204)], (made, deleted)


def test_the_quota_stops_an_upload_and_spares_the_old_file(api):
    raw = RawVolume(api, sizeMB=16)
    raw.put("/file", b"kept").expect(201)
    refusal(raw.put("/file", os.urandom(24 * MIB), force="true"), 507)
    assert (raw.names(), raw.get("/file").body) == (["file"], b"kept")
    wait_for(lambda: raw.put("/fits", os.urandom(8 * MIB)).status == 201, "room to come back")


def test_the_quota_stops_a_sandbox_and_is_apart_from_its_own(api):
    raw = RawVolume(api, sizeMB=16)
    _, envd = create(api, **raw.at())
    assert "quota exceeded" in output(envd, "sudo head -c 32M /dev/urandom 2>&1 >/data/big || :")
    assert raw.request("GET", "path", "/big").expect(200)["size"] <= 16 * MIB
    output(envd, "head -c 32M /dev/urandom >own")
    raw.request("DELETE", "path", "/big").expect(204)
    wait_for(lambda: raw.put("/fits", os.urandom(8 * MIB)).status == 201, "room to come back")


def test_no_subvolume_can_be_made(volume, make_sandbox):
    sandbox = make_sandbox(volume_mounts={"/data": volume})
    make = """
        import errno, fcntl, os
        for number, name_at in (14, 8), (24, 56), (1, 8), (23, 56):  # two of each, with snapshots
            volume = os.open("/data", os.O_RDONLY)
            arguments = bytearray(4096)
            arguments[0], arguments[name_at] = volume, ord("s")
            try:
                fcntl.ioctl(volume, 0x50009400 | number, arguments)
            except OSError as error:
                print(errno.errorcode[error.errno])
    """
    assert sh(sandbox, python_command(make), user="root").split() == ["ENOTTY"] * 4


@pytest.mark.parametrize(
    "copy",
    [
        "cp --reflink=auto",
        'python3 -c \'import os, sys; a, b = map(open, sys.argv[1:], "rw"); '
        "os.copy_file_range(a.fileno(), b.fileno(), 1 << 30)'",
    ],
    ids=["clone", "copy_file_range"],
)
def test_copies_from_another_volume_count_toward_the_quota(api, copy):
    small, large = RawVolume(api, "small", sizeMB=16), RawVolume(api, "large", sizeMB=64)
    large.put("/big", os.urandom(32 * MIB)).expect(201)
    mounts = small.at("/small")["volumeMounts"] + large.at("/large")["volumeMounts"]
    _, envd = create(api, volumeMounts=mounts)
    assert (
        output(envd, "seq 9999 >/large/fits; cp /large/fits /small; tail -1 /small/fits") == "9999"
    )
    output(envd, f"{copy} /large/big /small/big 2>&1 || :")
    assert small.request("GET", "path", "/big").expect(200)["size"] <= 16 * MIB


def test_a_sandbox_with_no_volume_can_clone_its_files(sandbox):
    assert sh(sandbox, "seq 9999 >a; cp --reflink=always a b; tail -1 b") == "9999"


def test_the_operator_sets_the_default_size_and_the_largest(make_server):
    api = make_server(defaults={"volume_mb": 20}, caps={"volume_mb": 40}).api
    raw = RawVolume(api)
    assert api.get(raw.url).expect(200)["sizeMB"] == 20
    refusal(raw.put("/big", os.urandom(30 * MIB)), 507)
    assert "40" in refusal(api.post("/volumes", {"name": "large", "sizeMB": 41}), 400)
    RawVolume(api, "large", sizeMB=40).put("/big", os.urandom(30 * MIB)).expect(201)


@pytest.mark.parametrize("driver", ["btrfs", "directory"])
@pytest.mark.parametrize("end", ["stop", "kill"])
def test_volumes_and_their_mounts_outlive_the_server(make_server, driver, end):
    server = make_server(storage=SMALL_POOL if driver == "btrfs" else {"driver": driver})
    api = server.api
    raw, unmounted = RawVolume(api), RawVolume(api, "unmounted")
    (running, envd), (paused, inside_paused) = (create(api, **raw.at()) for _ in range(2))
    pause(api, paused, "filesystem")
    raw.put("/note", b"api\n").expect(201)
    unmounted.put("/note", b"alone").expect(201)
    getattr(server, end)()
    server.start()

    assert unmounted.get("/note").body == b"alone"
    api.delete(unmounted.url).expect(204)
    refusal(api.delete(raw.url), 409)
    resume(api, paused)
    output(envd, "echo running >>/data/note")
    output(inside_paused, "echo paused >>/data/note")
    assert raw.get("/note").body == b"api\nrunning\npaused\n"

    for box in running, paused:
        api.delete(f"/sandboxes/{box}").expect(204)
    api.delete(raw.url).expect(204)
    wait_for(lambda: not server.records() | server.disks(), "everything to be removed")


def test_the_sandbox_that_serves_a_volume_is_unseen_and_soon_gone(own):
    raw = RawVolume(own.api)
    with raw.begin_upload("/note", 4) as connection:
        (keeper,) = own.records()
        assert listed_ids(own.api) == []
        refusal(own.api.get(f"/sandboxes/{keeper}"), 404)
        assert "try again" in refusal(own.api.delete(raw.url), 409)
        connection.sendall(b"text")
        assert connection.recv(4096).startswith(b"HTTP/1.1 201")
    wait_for(lambda: own.records() | own.disks() == {raw.id}, "only the volume to be left")
    assert reasons_for_ending(own.api) == {}
    assert raw.get("/note").body == b"text"


def test_blocking_a_tenant_shuts_its_volumes_and_erasing_removes_them(own):
    api = tenant(own, "alice")
    raw = RawVolume(api)
    raw.put("/note", b"kept").expect(201)
    create(api, **raw.at())

    own.operator.post("/v1/tenants/alice/block").expect(204)
    refusal(raw.get("/note"), 403)
    refusal(api.get("/volumes"), 403)
    own.operator.post("/v1/tenants/alice/unblock").expect(204)
    assert raw.get("/note").body == b"kept"

    with raw.begin_upload("/unfinished", 4):
        own.operator.delete("/v1/tenants/alice").expect(204)
    refusal(raw.get("/note"), 404)
    wait_for(lambda: not own.records() | own.disks(), "everything to be removed")
