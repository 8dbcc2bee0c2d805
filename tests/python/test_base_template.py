"""What the base template holds, and how a first start builds it."""

import os
import socket
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from helpers import attempt, refusal, sh
from raw import Client
from server import parents
from waiting import PATIENCE_S, wait_for


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("python -c 'import sqlite3, ssl; print(6 * 7)'", "42"),
        ("python3 -m venv --without-pip v && v/bin/python -c 'print(6 * 7)'", "42"),
        ("pip --version", "pip "),
        ("uv --version", "uv "),
        ("node -p '6 * 7'", "42"),
        ("npm init --yes --no-update-notifier", "package.json"),
        ("git init -q . && ls $(git --exec-path)", "git-daemon"),
        ("curl -s file:///etc/os-release", "Debian"),
        ("tput -T xterm-256color colors", "256"),
        ("ps -p 1", "hutch-guest"),
        ("ip -brief address", "127.0.0.1/8"),
        ("ss -ltn", "Local Address"),
        ("head -1 /etc/ssl/certs/ca-certificates.crt", "BEGIN CERTIFICATE"),
        ("getent -s files hosts localhost $(hostname)", "127.0.1.1"),
        ("touch {/work,/workspace,/code,/tmp,/usr/local/bin}/new && echo written", "written"),
    ],
    ids=lambda value: value.split()[0],
)
def test_the_promised_tools_work(sandbox, command, expected):
    assert expected in sh(sandbox, command)


def test_there_is_no_mcp_gateway(sandbox):
    assert attempt(sandbox, "mcp-gateway").exit_code == 127


def test_sudo_needs_no_password_and_gives_no_warning(sandbox):
    result = sandbox.commands.run("sudo whoami")
    assert (result.stdout, result.stderr) == ("root\n", "")


def test_root_can_install_a_debian_package(sandbox):
    control = "Package: hello\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: test\n"
    sandbox.files.write("hello/DEBIAN/control", control)
    sandbox.files.write("hello/usr/bin/hello", "#!/bin/sh\necho installed\n")
    sh(sandbox, "chmod +x hello/usr/bin/hello && dpkg-deb --build hello && sudo dpkg -i hello.deb")
    assert sh(sandbox, "hello") == "installed"


def test_the_sdks_git_commands_work(sandbox):
    sandbox.git.init("/work/repo", initial_branch="main")
    sandbox.files.write("/work/repo/note", "text")
    sandbox.git.add("/work/repo")
    sandbox.git.commit("/work/repo", "First", author_name="Test", author_email="test@localhost")
    assert sh(sandbox, "git show --stat --format=%s", cwd="/work/repo").startswith("First")


@contextmanager
def launched_behind_a_mirror(server):
    """Stands in for the package mirror, with a proxy that answers only when the test does."""
    with socket.create_server(("127.0.0.1", 0)) as mirror:
        mirror.settimeout(PATIENCE_S)
        proxy = f"http://127.0.0.1:{mirror.getsockname()[1]}"
        server.environment |= {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": ""}
        server.launch()
        yield mirror


def descendants(root):
    table, found = parents(), {root}
    while more := {pid for pid, parent in table.items() if parent in found} - found:
        found |= more
    return found


def alive(pid):
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("interruption", ["stop", "kill"])
def test_an_interrupted_build_leaves_no_base_and_the_next_begins_afresh(make_server, interruption):
    server = make_server(start=False, share_base=False)
    layers = server.state / "layers"
    with launched_behind_a_mirror(server) as mirror, mirror.accept()[0]:
        assert "base" in refusal(Client(server.url).get("/health"), 503)
        refusal(server.api.post("/v2/sandboxes", {"templateID": "base"}), 503)
        (draft,) = layers.glob("*base*")
        (draft / "stale").touch()
        builders = descendants(server.warden_pid)
        getattr(server, interruption)()
        wait_for(lambda: not any(map(alive, builders)), "the build's processes to end")
    assert not (layers / "base-1").exists()
    assert str(server.state) not in Path("/proc/self/mountinfo").read_text()

    with launched_behind_a_mirror(server) as mirror, mirror.accept()[0]:
        assert list(layers.glob("*base*")) == [draft]
        assert not (draft / "stale").exists()
        server.stop()


def refuse(mirror):
    mirror.settimeout(0.05)
    with suppress(TimeoutError), mirror.accept()[0] as connection:
        connection.recv(65536)
        connection.sendall(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")


def test_a_failed_build_stops_the_server_with_its_reason_and_leaves_no_base(make_server):
    server = make_server(start=False, share_base=False)

    with launched_behind_a_mirror(server) as mirror:
        wait_for(lambda: refuse(mirror) or server.process.poll(), "the server to give up")
    assert server.wait() == 1
    assert "base" in server.log() and "404" in server.log()
    assert os.listdir(server.state / "layers") == ["empty-1"]


def test_a_service_does_not_hurry_to_try_again(make_server):
    server = make_server(start=False, share_base=False)
    server.environment["NOTIFY_SOCKET"] = str(server.directory / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(server.environment["NOTIFY_SOCKET"])
        with launched_behind_a_mirror(server) as mirror:
            wait_for(lambda: refuse(mirror) or "giving up in" in server.log(), "the build to fail")
        assert server.api.get("/health").status >= 500
        server.stop()
