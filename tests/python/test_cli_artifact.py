"""`hutch artifact ls`, `get` and `rm`."""

import json
import random
import signal
import socket

import pytest
from helpers import MIB
from mcp_calls import Agent
from waiting import PATIENCE_S, wait_for
from workspace_fixtures import cid_of, history, kept, upload

pytest_plugins = ["cli_fixtures", "workspace_fixtures"]

NAME = "📄 报告 50%+&.txt"


@pytest.fixture
def owner(cli):
    return Agent(cli.api)


def test_ls_lists_every_page_of_one_key(cli, owner):
    owner.sh(r"mkdir d; touch d/{1..150} $'\e[2J'; printf old > file")
    owner.sh("printf newer > file")
    upload(owner.with_query(key="a b"), NAME, b"x").expect(200)

    assert len(json.loads(cli("artifact", "ls", "d", "--json"))) == 150
    assert "\x1b" not in cli("artifact", "ls")
    assert cli("artifact", "ls", "--key", "a b", "-q") == f"/{NAME}\n"
    titles, row = cli("artifact", "ls", "file").splitlines()
    assert (titles.split(), row.split()[:2]) == (["PATH", "BYTES", "STORED"], ["/file", "5"])
    versions = cli("artifact", "ls", "file", "--history").splitlines()[1:]
    assert [row.split()[-1] for row in versions] == [cid_of(b"old"), cid_of(b"newer")]


def test_get_prints_or_saves_any_version(cli, owner, tmp_path):
    contents = random.Random(1).randbytes(3 * MIB + 1)
    for version in b"", contents:
        upload(owner, f"d/{NAME}", version).expect(200)
    for words in [], ["-"], ["/dev/stdout"]:
        assert cli.run("artifact", "get", f"d/{NAME}", *words) == (contents, b"")

    saved, link = tmp_path / NAME, tmp_path / "link"
    assert cli("artifact", "get", f"d/{NAME}", tmp_path, umask=0o027) == ""
    assert (saved.read_bytes(), saved.stat().st_mode & 0o777) == (contents, 0o640)
    link.symlink_to(saved)
    cli("artifact", "get", f"d/{NAME}", "link", "--cid", cid_of(b""), cwd=tmp_path)
    assert (saved.read_bytes(), saved.stat().st_mode & 0o777) == (b"", 0o640)
    assert set(tmp_path.iterdir()) == {saved, link}

    assert "not found" in cli.fails("artifact", "get", "absent", tmp_path / "new")
    assert "no such" in cli.fails("artifact", "get", f"d/{NAME}", tmp_path / "no/dir").lower()
    assert set(tmp_path.iterdir()) == {saved, link}


def test_get_ends_quietly_when_its_reader_does(cli, owner):
    upload(owner, "file", bytes(3 * MIB)).expect(200)
    process = cli.start("artifact", "get", "file")
    process.stdout.close()
    assert process.wait(PATIENCE_S) == 128 + signal.SIGPIPE
    assert process.stderr.read() == b""


@pytest.mark.parametrize(("end", "status"), [("hang up", 125), ("interrupt", 128 + signal.SIGTERM)])
def test_a_download_that_is_cut_short_leaves_the_destination_alone(hutch, tmp_path, end, status):
    destination = tmp_path / "file"
    destination.write_text("before")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE_S)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        env = {"HUTCH_URL": url, "HUTCH_API_KEY": "e2b_00"}
        process = hutch.start("artifact", "get", "file", destination, env=env)
        with listener.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9999999\r\n\r\n" + bytes(MIB))
            wait_for(lambda: any(p.stat().st_size > 9 for p in tmp_path.iterdir()), "a draft")
            if end == "interrupt":
                process.terminate()
    hutch.finish(process, status)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["before"]


def test_rm_goes_on_past_a_missing_path_and_purges_on_request(cli, owner):
    for path in "a", "d/b", "d/c", "dd":
        upload(owner, path, b"x").expect(200)
    assert "absent not found" in cli.fails("artifact", "rm", "a", "absent", "d")
    assert "path" in cli.fails("artifact", "rm", "")
    assert "not found" in cli.fails("artifact", "rm", "dd", "--key", "other")
    assert kept(owner).keys() == {"/dd"}
    assert cli("artifact", "get", "a", "--cid", cid_of(b"x")) == "x"

    cli("artifact", "rm", "--purge", "d")
    assert history(owner) == {("/a", cid_of(b"x"))}
