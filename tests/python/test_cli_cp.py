"""`hutch cp`."""

import io
import os
import random
import signal
import socket
import stat
import tarfile

import pytest
from waiting import wait_for

pytest_plugins = ["cli_fixtures"]

# The same files are made on both sides, so that each rule is tested in both directions.
FILES = "mkdir -p from/dir/sub to/dir; echo f >from/file; echo g >from/dir/sub/g; echo old >to/file"
BEFORE = {"file": "old"}


def files_in(top):
    files = (path for path in top.rglob("*") if path.is_file())
    return {str(path.relative_to(top)): path.read_text().strip() for path in files}


@pytest.fixture(params=["in", "out"])
def copy(request, cli, box, tmp_path):
    """Copies from/SOURCE to to/DESTINATION, and returns the message and the files under to/."""
    cli.sh(box, FILES)
    assert os.system(f"cd {tmp_path}; {FILES}") == 0

    def run(source, destination, status=0):
        prefixes = ("", f"{box}:") if request.param == "in" else (f"{box}:", "")
        paths = (f"{prefixes[0]}from/{source}", f"{prefixes[1]}to/{destination}")
        _, err = cli.run("cp", *paths, cwd=tmp_path, status=status)
        if request.param == "out":
            return err.decode(), files_in(tmp_path / "to")
        return err.decode(), dict(
            line.split(":") for line in cli.sh(box, "cd to; grep -r .").split()
        )

    return run


@pytest.mark.parametrize(
    ("source", "destination", "made"),
    [
        ("file", "new", {"new": "f"}),
        ("file", "file", {"file": "f"}),
        ("file", "dir", {"dir/file": "f"}),
        ("dir", "new", {"new/sub/g": "g"}),
        ("dir/", "new/", {"new/sub/g": "g"}),
        ("dir", "dir", {"dir/dir/sub/g": "g"}),
        ("dir/", "dir/.", {"dir/dir/sub/g": "g"}),
        ("dir/.", "dir", {"dir/sub/g": "g"}),
        ("dir/sub/..", "dir", {"dir/sub/g": "g"}),
    ],
)
def test_the_copy_goes_where_docker_would_put_it(copy, source, destination, made):
    assert copy(source, destination) == ("", BEFORE | made)


@pytest.mark.parametrize(
    ("source", "destination", "message"),
    [
        ("missing", "new", "from/missing does not exist"),
        ("file/", "new", "not a directory"),
        ("file", "new/", "there is no directory"),
        ("file", "missing/new", "to/missing"),
        ("dir", "file", "cannot copy a directory onto the file"),
    ],
)
def test_an_impossible_copy_is_refused(copy, source, destination, message):
    said, files = copy(source, destination, status=125)
    assert message in said
    assert files == BEFORE


def describe(top):
    def one(path):
        status = path.lstat()
        if path.is_symlink():
            return os.readlink(path)
        return (status.st_mode, path.is_file() and (path.read_bytes(), int(status.st_mtime)))

    return {path.relative_to(top): one(path) for path in top.rglob("*")}


@pytest.mark.concurrent
def test_a_tree_survives_a_round_trip(cli, box, tmp_path):
    tree = tmp_path / "tree"
    (tree / "empty").mkdir(parents=True)
    (tree / ("long" * 50) / ("deep" * 50)).mkdir(parents=True)
    for name in ["📄 报告 50%+.txt", "-rf", "back\\nslash", "new\nline", "a:b", "\udcff", "script"]:
        (tree / name).write_bytes(b"#!/bin/sh\necho ran\n")
    (tree / "script").chmod(0o755)
    (tree / "nothing").touch(0o600)
    (tree / "large").write_bytes(random.randbytes(5 << 20))
    (tree / "link").symlink_to("script")
    (tree / "dangling").symlink_to("/no/such/place")
    os.utime(tree / "script", (1e9, 1e9))

    cli("cp", tree, f"{box}:/work")
    assert cli.sh(box, "/work/tree/link; find /work ! -user user -o ! -group user") == "ran\n"
    cli("cp", f"{box}:/work/tree", tmp_path / "back")
    assert describe(tmp_path / "back") == describe(tree)


@pytest.mark.parametrize("name", ["📄 报告 50%+.txt", "--help", "back\\nslash", "a:b", "*"])
def test_an_odd_name_is_copied_exactly(cli, box, tmp_path, name):
    (tmp_path / name).write_text("text")
    cli("cp", f"./{name}", f"{box}:", cwd=tmp_path)
    (tmp_path / name).unlink()
    cli("cp", f"{box}:~/{name}", ".", cwd=tmp_path)
    assert files_in(tmp_path) == {name: "text"}


def test_any_place_can_be_reached_and_the_owner_chosen(cli, box, tmp_path):
    (tmp_path / "note").write_text("text")
    tmp_path.chmod(0o700)
    cli("cp", f"{tmp_path}/.", f"{box}:/etc")
    cli("cp", "-u", "root", tmp_path / "note", f"{box}:")
    owners = cli.sh(box, "stat -c '%U %a' /etc /etc/note /root/note", "-u", "root")
    assert owners == "root 755\nuser 644\nroot 644\n"
    cli("cp", f"{box}:/root/note", tmp_path / "back")
    assert (tmp_path / "back").read_text() == "text"
    assert "nonesuch" in cli.fails("cp", "-u", "nonesuch", tmp_path, f"{box}:")


def test_a_link_is_followed_only_on_request(cli, box, tmp_path):
    cli.sh(box, "echo text >file; ln -s file link")
    cli("cp", f"{box}:link", tmp_path / "as-link")
    cli("cp", "-L", f"{box}:link", tmp_path / "file")
    assert os.readlink(tmp_path / "as-link") == "file"
    assert (tmp_path / "file").read_text() == "text\n"

    cli("cp", tmp_path / "as-link", f"{box}:one")
    cli("cp", "-L", tmp_path / "as-link", f"{box}:two")
    assert cli.sh(box, "stat -c %F one two") == "symbolic link\nregular file\n"


def test_special_files_and_set_id_bits_stay_behind(cli, box, tmp_path):
    cli.sh(box, "mkdir d; cd d; mkfifo pipe; echo x >a; ln a b; chmod 6755 a")
    assert b"skipping d/pipe" in cli.run("cp", f"{box}:d", tmp_path)[1]
    assert files_in(tmp_path) == {"d/a": "x", "d/b": "x"}
    assert stat.S_IMODE((tmp_path / "d/a").stat().st_mode) == 0o755

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "d/socket"))
        assert b"skipping" in cli.run("cp", tmp_path / "d", f"{box}:e")[1]
    assert cli.sh(box, "ls e") == "a\nb\n"


def test_a_full_disk_in_the_sandbox_is_reported(cli, tmp_path):
    with open(tmp_path / "large", "wb") as large:
        large.truncate(48 << 20)
    small = cli.create("-m", "64m")
    assert "in the sandbox: tar: large" in cli.fails("cp", tmp_path / "large", f"{small}:/dev/shm")


@pytest.mark.concurrent
def test_an_interrupted_copy_keeps_the_old_file(cli, box, tmp_path):
    cli.sh(box, "truncate -s 100G large")
    (tmp_path / "large").write_text("old")
    process = cli.start("cp", f"{box}:large", tmp_path)
    wait_for(lambda: len(os.listdir(tmp_path)) == 2, "the copy to begin")
    process.send_signal(signal.SIGINT)
    assert cli.finish(process, 130) == (b"", b"")
    assert files_in(tmp_path) == {"large": "old"}


@pytest.fixture
def lying_tar(cli, box, tmp_path):
    """Has the sandbox answer a copy of /work with the given (name, type, target) entries."""
    (tmp_path / "into").mkdir()
    (tmp_path / "into/neighbour").write_text("safe")
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/victim").write_text("safe")

    def answer(entries, keep=None):
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
            for name, kind, target in [("./work", tarfile.DIRTYPE, ""), *entries]:
                entry = tarfile.TarInfo(name.format(tmp_path))
                entry.type, entry.linkname = kind, target.format(tmp_path)
                entry.size = 4 if kind == tarfile.REGTYPE else 0
                tar.addfile(entry, io.BytesIO(b"sent"))
        install = "cat >/lie; cd /usr/local/bin; echo 'exec cat /lie' >tar; chmod +x tar"
        cli.sh(box, install, "-u", "root", input=archive.getvalue()[:keep])
        return ["cp", f"{box}:/work", tmp_path / "into"]

    yield answer
    assert files_in(tmp_path / "outside") == {"victim": "safe"}
    assert (tmp_path / "into/neighbour").read_text() == "safe"
    assert set(os.listdir(tmp_path / "into")) <= {"neighbour", "work"}
    assert set(os.listdir(tmp_path)) == {"into", "outside"}


FILE, SOFT, HARD, DIRECTORY = tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.DIRTYPE
WAY_OUT = ("./work/link", SOFT, "{}/outside")


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([("{}/outside/victim", FILE, "")], "outside the copy"),
        ([("./work/../../outside/victim", FILE, "")], "outside the copy"),
        ([("./work/../neighbour", FILE, "")], "outside the copy"),
        ([("./neighbour", FILE, "")], "outside the copy"),
        ([("./work-more", FILE, "")], "outside the copy"),
        ([("./work/a", HARD, "{}/outside/victim")], "outside the copy"),
        ([("./work/a", HARD, "./work/../neighbour")], "outside the copy"),
        ([WAY_OUT, ("./work/link/victim", FILE, "")], "through a link"),
        ([WAY_OUT, ("./work/link/new", DIRECTORY, "")], "through a link"),
        ([WAY_OUT, ("./work/a", HARD, "./work/link/victim")], "through a link"),
        ([WAY_OUT, ("./work/link", DIRECTORY, "")], "cannot replace the link"),
        ([("./work/up", SOFT, ".."), ("./work/up/neighbour", FILE, "")], "through a link"),
        ([("\x1b[2J", FILE, "")], "'?[2J'"),
    ],
)
def test_an_archive_cannot_write_outside_the_copy(cli, lying_tar, entries, message):
    assert message in cli.fails(*lying_tar(entries))


def test_a_link_in_the_way_is_replaced_and_not_written_through(cli, lying_tar, tmp_path):
    cli(*lying_tar([("./work/a", SOFT, "{}/outside/victim"), ("./work/a", FILE, "")]))
    assert files_in(tmp_path / "into/work") == {"a": "sent"}


@pytest.mark.parametrize("keep", [0, 700, 1026])
def test_an_archive_that_is_cut_short_is_a_failure(cli, lying_tar, tmp_path, keep):
    assert "receiving the files" in cli.fails(*lying_tar([("./work/a", FILE, "")], keep))
    assert files_in(tmp_path / "into/work") == {}


@pytest.mark.parametrize("ending", ["", "/"])
def test_a_link_from_one_copy_does_not_lead_the_next_astray(cli, box, tmp_path, ending):
    (tmp_path / "outside").mkdir()
    cli.sh(box, f"ln -s {tmp_path}/outside result")
    cli("cp", f"{box}:result", tmp_path / "result")
    cli.sh(box, "rm result; mkdir result; touch result/planted")
    assert "is a link" in cli.fails("cp", f"{box}:result", f"{tmp_path}/result{ending}")
    assert os.listdir(tmp_path / "outside") == []
