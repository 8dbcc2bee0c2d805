"""Backups and restores that are refused, damaged or interrupted."""

import hashlib
import json
import signal
import subprocess

import pytest
from backup_fixtures import (
    TINY,
    add_tiny_template,
    back_up,
    command,
    emptied,
    members,
    resumed,
    run,
    started,
)
from helpers import (
    create,
    listed_ids,
    output,
    pause,
    refused_start,
)
from images import entry, folder, hard_link, symlink, tar, zstd
from server import Server
from waiting import PATIENCE_S, wait_for


def sealed(*entries):
    """A backup as docs/backup.md describes it."""
    body = zstd(tar(*entries))
    return body + bytes.fromhex("502a4d1820000000") + hashlib.sha256(body).digest()


def manifest_of(backup, **changes):
    return entry(
        "manifest.json", json.dumps(json.loads(members(backup)["manifest.json"]) | changes)
    )


def contents(server):
    return {path.name for path in server.state.iterdir()} - {"lock"}


@pytest.fixture(scope="module")
def source():
    """A server with a paused sandbox that holds more than a pipe does."""
    with Server() as server:
        add_tiny_template(server)
        box, envd = create(server.api, **TINY)
        output(envd, "head -c 4000000 /dev/urandom >~/noise")
        pause(server.api, box, "filesystem")
        yield server


@pytest.fixture(scope="module")
def backup(source):
    return back_up(source)


@pytest.fixture
def target(make_server):
    """A server that has not started, whose state directory is empty."""
    server = make_server(start=False)
    with emptied(server):
        yield server


def test_a_backup_replaces_no_file_and_leaves_none_if_it_fails(source, tmp_path):
    (tmp_path / "taken").write_text("earlier")
    assert "exists already" in run(source, "backup", tmp_path / "taken", status=1).stderr
    assert (tmp_path / "taken").read_text() == "earlier"
    assert "is a folder" in run(source, "backup", tmp_path, status=1).stderr

    small = 'mount -t tmpfs -o size=1m tmpfs "$0"; "$@"; echo $? $(ls -A "$0")'
    words = ["unshare", "--mount", "sh", "-c", small, tmp_path]
    words += command(source, "backup", tmp_path / "file")
    done = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE_S, check=True)
    assert done.stdout == "1\n"
    assert "no space left on device" in done.stderr


def test_a_backup_that_is_killed_leaves_no_copy_and_holds_nothing(source):
    before = source.disks()
    with started(command(source, "backup", "-"), stdout=subprocess.PIPE) as slow:
        slow.stdout.read(1)
        assert source.disks() > before
    wait_for(lambda: source.disks() == before, "the copies to be removed")
    wait_for(lambda: not list(source.state.glob("data/backup*")), "the database's copy to go")


def test_a_directory_that_no_server_has_used_is_not_backed_up(target):
    assert "no server has used it" in run(target, "backup", "-", status=1).stderr
    assert not list(target.state.iterdir())


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


DAMAGE = {
    "empty": lambda data: b"",
    "halved": lambda data: data[: len(data) // 2],
    "no checksum": lambda data: data[:-40],
    "altered": lambda data: flipped(data, len(data) // 2),
    "checksum altered": lambda data: flipped(data, len(data) - 1),
    "added to": lambda data: data + b"\0",
    "another archive": lambda data: zstd(tar(entry("file", "text"))),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_backup_is_refused_and_leaves_nothing(backup, target, damage):
    done = run(target, "restore", "-", status=1, input=DAMAGE[damage](backup))
    assert "damaged or cut short" in done.stderr
    assert contents(target) == set()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"format": 2, "release": "9.0"}, "made by a newer hutch (9.0)"),
        ({"schema": 1000}, "made by a newer hutch"),
        ({"rootless": True}, "a server without root"),
        ({"architecture": "riscv64"}, "are for riscv64"),
        ({"disks_mb": 4000}, "set storage.pool_gb to at least 6"),
        ({"layers_mb": 2**39}, "the backup needs at least"),
        ({"data_mb": 2**39}, "the backup needs at least"),
    ],
)
def test_a_backup_that_cannot_work_here_is_refused_by_name(backup, target, changes, reason):
    done = run(target, "restore", "-", status=1, input=sealed(manifest_of(backup, **changes)))
    assert reason in done.stderr
    assert contents(target) == set()


def test_no_entry_leads_out_of_its_tree(backup, target, tmp_path):
    (tmp_path / "outside").write_text("untouched")
    way_out = [folder("layers/a"), symlink("layers/a/out", str(tmp_path))]
    for last in (
        entry("layers/a/out/made"),
        entry("layers/a/../../../made"),
        entry("data/../../made"),
        hard_link("layers/a/link", "layers/a/out/outside"),
        symlink("data/link", str(tmp_path)),
    ):
        given = sealed(manifest_of(backup), *way_out, last)
        assert last[0].name in run(target, "restore", "-", status=1, input=given).stderr
    assert [(path.name, path.stat().st_nlink) for path in tmp_path.iterdir()] == [("outside", 1)]
    assert not (target.directory / "made").exists()


def test_a_directory_that_is_in_use_or_not_empty_is_refused(backup, source, target):
    assert "is using it" in run(source, "restore", "-", status=1, input=backup).stderr
    assert len(listed_ids(source.api)) == 1
    (target.state / "notes").write_text("mine")
    assert "not empty" in run(target, "restore", "-", status=1, input=backup).stderr
    assert [path.name for path in target.state.iterdir()] == ["notes"]


def test_an_interrupted_restore_is_refused_by_a_server_and_can_be_run_again(backup, make_server):
    new = make_server(start=False)
    with emptied(new):
        with started(command(new, "restore", "-"), stdin=subprocess.PIPE) as restoring:
            restoring.stdin.write(backup[:-1])
            restoring.stdin.flush()
            wait_for((new.state / "data/hutch.db").exists, "the database to be restored")
            restoring.send_signal(signal.SIGKILL)
        assert "a restore into it has not finished" in refused_start(new)
        run(new, "restore", "-", input=backup)
    (box,) = listed_ids(new.start().api)
    assert output(resumed(new.api, box), "wc -c <~/noise") == "4000000"
