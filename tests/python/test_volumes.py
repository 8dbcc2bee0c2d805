"""E2B's volume API: the volumes, and the files in them."""

import hashlib
import io
import os
import socket
import time
from contextlib import suppress

import pytest
from e2b import Volume
from e2b.exceptions import VolumeException, VolumeNotFoundException, VolumePathNotFoundException
from helpers import (
    MIB,
    at_once,
    create,
    epoch,
    output,
    peak_memory_mb,
    refusal,
    stored_bytes,
    try_create,
)
from pressure import measured
from volume_fixtures import RawVolume

pytest_plugins = ["volume_fixtures"]


def test_a_volume_is_listed_and_found_until_it_is_destroyed(volume):
    volume.write_file("/note", "kept")
    assert (volume.volume_id, volume.name) in [(v.volume_id, v.name) for v in Volume.list()]
    assert Volume.get_info(volume.volume_id).token == volume.token
    assert Volume.connect(volume.volume_id).read_file("/note") == "kept"

    assert Volume.destroy(volume.volume_id) is True
    assert Volume.destroy(volume.volume_id) is False
    assert volume.volume_id not in [each.volume_id for each in Volume.list()]
    with pytest.raises(VolumeNotFoundException):
        Volume.connect(volume.volume_id)
    assert not volume.exists("/note")


def test_a_name_is_taken_until_its_volume_goes_and_then_starts_empty(api):
    first = RawVolume(api)
    first.put("/note", b"old").expect(201)
    assert "already" in refusal(api.post("/volumes", {"name": "data"}), 409)
    api.delete(first.url).expect(204)
    assert RawVolume(api).names() == []


def test_a_bad_request_makes_no_volume(api):
    names = ["", "a b", "../up", "é", "x" * 300, 7, None]
    sizes = [0, 15, 20481, "large"]
    for body in [
        *({"name": name} for name in names),
        *({"name": "a", "sizeMB": size} for size in sizes),
        {"name": "a", "colour": "red"},
    ]:
        refusal(api.post("/volumes", body), 400)
    assert api.get("/volumes").expect(200) == []


def test_a_written_file_is_described_and_read_in_every_form(volume):
    written = volume.write_file("/note", "héllo")
    assert written == volume.get_info("note")
    assert (written.name, written.path, written.type, written.size) == ("note", "/note", "file", 6)
    assert (written.uid, written.gid, written.mode) == (1000, 1000, 0o644)
    for moment in written.atime, written.mtime, written.ctime:
        assert abs(epoch(moment) - time.time()) < 600
    assert volume.read_file("/note") == "héllo"
    assert volume.read_file("/note", "bytes") == "héllo".encode()
    assert b"".join(volume.read_file("/note", "stream")) == "héllo".encode()

    assert volume.write_file("/empty", b"").size == 0
    assert volume.read_file("/empty") == ""
    assert volume.write_file("/text", io.StringIO("streamed")).size == 8


def test_only_force_replaces_a_file_and_it_keeps_the_owner_and_mode(volume):
    volume.write_file("/note", "first", uid=7, gid=8, mode=0o600)
    with pytest.raises(VolumeException, match="already exists"):
        volume.write_file("/note", "second")
    assert volume.read_file("/note") == "first"

    replaced = volume.write_file("/note", "third", force=True)
    assert (replaced.uid, replaced.gid, replaced.mode) == (7, 8, 0o600)
    assert volume.read_file("/note") == "third"
    assert [entry.name for entry in volume.list("/")] == ["note"]


def test_only_force_makes_parents_or_accepts_a_directory_that_exists(volume):
    with pytest.raises(VolumePathNotFoundException):
        volume.make_dir("/a/b")
    with pytest.raises(VolumePathNotFoundException):
        volume.write_file("/a/file", "")
    made = volume.make_dir("/a/b", uid=7, gid=8, mode=0o750, force=True)
    assert (made.type, made.uid, made.gid, made.mode) == ("directory", 7, 8, 0o750)
    with pytest.raises(VolumeException, match="already exists"):
        volume.make_dir("/a/b")
    assert volume.make_dir("/a/b", force=True).mode == 0o750
    assert volume.write_file("/c/d/file", "", force=True).path == "/c/d/file"


def test_a_listing_goes_as_deep_as_asked_and_removal_takes_a_whole_tree(volume):
    volume.write_file("/a/b/c", "", force=True)
    for depth, paths in (None, ["/a"]), (2, ["/a", "/a/b"]), (9, ["/a", "/a/b", "/a/b/c"]):
        assert sorted(entry.path for entry in volume.list("/", depth)) == paths
    volume.remove("/a")
    assert volume.list("/") == []


def test_metadata_changes_only_where_it_is_given(volume):
    volume.write_file("/note", "kept")
    changed = volume.update_metadata("/note", mode=0)
    assert (changed.uid, changed.gid, changed.mode) == (1000, 1000, 0)
    changed = volume.update_metadata("/note", uid=0)
    assert (changed.uid, changed.gid, changed.mode) == (0, 1000, 0)
    assert volume.read_file("/note") == "kept"


def test_a_missing_path_is_not_found_by_any_call(volume):
    assert not volume.exists("/missing")
    for call in volume.read_file, volume.list, volume.get_info, volume.remove:
        with pytest.raises(VolumePathNotFoundException):
            call("/missing")
    with pytest.raises(VolumePathNotFoundException):
        volume.update_metadata("/missing", mode=0o600)


def test_a_bad_request_changes_no_file(api):
    raw = RawVolume(api)
    raw.put("/dir/file", b"kept", force="true").expect(201)
    for status, reply in [
        (400, raw.get("/dir")),
        (400, raw.request("GET", "dir", "/dir/file")),
        (400, raw.request("GET", "dir", "/", depth=0)),
        (400, raw.request("DELETE", "path", "/")),
        (400, raw.request("DELETE", "path", "/dir/..")),
        (400, raw.request("PATCH", "path", "/dir", {"mode": -1})),
        (400, raw.request("PATCH", "path", "/dir", {"owner": 1})),
        (400, raw.client.get(f"/volumecontent/{raw.id}/file")),
        (400, raw.put("/new", b"", force="yes")),
        (400, raw.put("/new", b"", uid=65536)),
        (400, raw.put("/new", b"", mode=0o10000)),
        (400, raw.put("/new\0more", b"")),
        (400, raw.put("/" + "x" * 256, b"")),
        (400, raw.put("/dir/file/below", b"", force="true")),
        (409, raw.put("/dir", b"", force="true")),
        (409, raw.put("/", b"", force="true")),
        (409, raw.request("POST", "dir", "/dir/file", force="true")),
    ]:
        refusal(reply, status)
    assert raw.names() == ["dir"]
    assert raw.get("/dir/file").body == b"kept"


def test_odd_names_are_kept_exactly(volume):
    names = [
        "a b",
        "a+b",
        "100%25",
        "é😀",
        "?&=#",
        "line\nbreak",
        "-rf",
        "~",
        "\\",
        "...",
        "x" * 255,
    ]
    for name in names:
        assert volume.write_file(name, name).path == "/" + name
    assert {e.name: volume.read_file(e.path) for e in volume.list("/")} == {n: n for n in names}


def test_a_large_file_streams_both_ways_in_little_memory(make_server, monkeypatch, tmp_path):
    server = measured(make_server(start=False))
    for name, value in server.env().items():
        monkeypatch.setenv(name, value)
    volume, block, source = Volume.create("data"), os.urandom(MIB), tmp_path / "source"
    with source.open("wb") as file:
        file.writelines(block[i:] for i in range(160))
    before = peak_memory_mb(server.pid)
    with source.open("rb") as file:
        assert volume.write_file("/large", file).size == source.stat().st_size
    received = hashlib.sha256()
    for chunk in volume.read_file("/large", "stream"):
        received.update(chunk)
    assert received.digest() == hashlib.sha256(source.read_bytes()).digest()
    assert peak_memory_mb(server.pid) - before < 40
    source.unlink()


@pytest.mark.parametrize("path", ["/old", "/new"])
def test_an_upload_that_breaks_off_changes_nothing(api, path):
    raw = RawVolume(api)
    raw.put("/old", b"kept").expect(201)
    with raw.begin_upload(path, 16 * MIB) as connection:
        connection.sendall(bytes(8 * MIB))
        assert (raw.names(), raw.get("/old").body) == (["old"], b"kept")
        connection.shutdown(socket.SHUT_WR)
        with suppress(ConnectionResetError):
            assert not connection.recv(4096).startswith(b"HTTP/1.1 2")
    assert (raw.names(), raw.get("/old").body) == (["old"], b"kept")


def test_links_and_dots_stay_inside_the_volume(api, tmp_path):
    raw, outside = RawVolume(api), tmp_path / "outside"
    outside.write_text("the host's")
    links = {"absolute": "/etc/passwd", "relative": "../../etc/passwd", "host": outside}
    script = "".join(f"ln -s {target} {name}; " for name, target in links.items())
    output(create(api, **raw.at())[1], f"cd /data; {script} ln -s .. up; echo inside >note")

    for path in *links, "up/etc/passwd", "../etc/passwd", "/proc/self/root/etc/passwd":
        refusal(raw.get(path), 404)
        refusal(raw.request("PATCH", "path", path, {"mode": 0o777}), 404)
    assert raw.get("up/up/note").body == raw.get("../../note").body == b"inside\n"
    link = raw.request("GET", "path", "absolute").expect(200)
    assert (link["type"], link["target"]) == ("symlink", "/etc/passwd")

    raw.put("host", b"replaced", force="true").expect(201)
    raw.request("DELETE", "path", "up").expect(204)
    assert outside.read_text() == "the host's"
    assert raw.names() == ["absolute", "host", "note", "relative"]


def test_a_pipe_is_listed_and_never_waited_on(api):
    raw = RawVolume(api)
    output(create(api, **raw.at())[1], "mkfifo /data/pipe")
    assert raw.request("GET", "path", "pipe").expect(200)["type"] == "unknown"
    refusal(raw.get("pipe"), 400)
    assert raw.request("PATCH", "path", "pipe", {"mode": 0o600}).expect(200)["mode"] == 0o600


def test_only_its_own_token_opens_a_volume(server, api):
    raw, other = RawVolume(api), RawVolume(api, "other")
    key = api.headers["X-API-Key"]
    for token in None, "Bearer ", f"Bearer {other.token}", f"Bearer {key}", f"Bearer {raw.token}x":
        refusal(raw.put("/new", b"", headers={"Authorization": token, "X-API-Key": key}), 401)
    refusal(raw.client.delete(raw.url), 401)
    assert raw.names() == []
    assert raw.token.encode() not in api.get("/volumes").body + stored_bytes(server)
    assert raw.token not in server.log()


def test_a_tenant_cannot_see_mount_or_delete_anothers_volume(volume, api):
    volume.write_file("/note", "mine")
    assert api.get("/volumes").expect(200) == []
    refusal(api.get(f"/volumes/{volume.volume_id}"), 404)
    refusal(api.delete(f"/volumes/{volume.volume_id}"), 404)
    for name in volume.name, volume.volume_id:
        refusal(try_create(api, volumeMounts=[{"name": name, "path": "/data"}]), 404)
    assert RawVolume(api, volume.name).names() == []


@pytest.mark.concurrent
def test_writers_at_once_leave_one_whole_file_and_only_one_makes_a_new_one(api):
    raw, bodies = RawVolume(api), [bytes([i]) * MIB for i in range(8)]
    replies = at_once([lambda body=body: raw.put("/file", body) for body in bodies])
    assert sorted(reply.status for reply in replies) == [201] + [409] * 7

    writers = [lambda body=body: raw.put("/file", body, force="true") for body in bodies]
    replies = at_once([lambda: raw.get("/file")] * 4 + writers)
    assert [reply.status for reply in replies] == [200] * 4 + [201] * 8
    assert all(reply.body in bodies for reply in [*replies[:4], raw.get("/file")])
    assert raw.names() == ["file"]


@pytest.mark.concurrent
def test_of_many_at_once_one_takes_a_name_and_one_deletes_it(api):
    replies = at_once([lambda: api.post("/volumes", {"name": "data"})] * 6)
    assert sorted(reply.status for reply in replies) == [201] + [409] * 5
    (made,) = api.get("/volumes").expect(200)
    replies = at_once([lambda: api.delete(f"/volumes/{made['volumeID']}")] * 6)
    assert sorted(reply.status for reply in replies) == [204] + [404] * 5


@pytest.mark.concurrent
def test_a_volume_can_be_deleted_as_soon_as_a_reply_has_come(api):
    def use_and_delete(name):
        for _ in range(5):
            raw = RawVolume(api, name)
            raw.put("/note", b"text").expect(201)
            assert raw.get("/note").body == b"text"
            api.delete(raw.url).expect(204)

    at_once([lambda name=name: use_and_delete(name) for name in "abcd"])
