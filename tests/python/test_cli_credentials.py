"""`hutch env`, `hutch key`, and how commands find their server."""

import json
import os
import re
import socket
import subprocess
import sys
from datetime import datetime, timedelta

import pytest
from server import HUTCH
from waiting import wait_for

pytest_plugins = ["cli_fixtures"]

KEY = "e2b_" + "0a" * 20


@pytest.fixture
def state(tmp_path):
    """What a server would have written. `hutch env` reads it and calls nobody."""
    (tmp_path / "data").mkdir()
    (tmp_path / "data/url").write_text("http://127.0.0.1:1\n")
    (tmp_path / "data/default.key").write_text(f"{KEY}\n")
    return tmp_path


def evaluated(exports):
    shown = subprocess.check_output(["/bin/sh", "-c", exports + "/usr/bin/env"], env={}, text=True)
    pairs = dict(line.split("=", 1) for line in shown.splitlines())
    return {name: value for name, value in pairs.items() if name.startswith(("HUTCH_", "E2B_"))}


def test_env_gives_a_shell_the_seven_variables(hutch, server):
    exports = hutch("env", "--state", server.state)
    assert re.fullmatch(r"(export \w+='[^']+'\n){7}", exports)
    assert evaluated(exports) == server.env()
    exports = hutch("env", "--operator", f"--state={server.state}")
    assert evaluated(exports) == server.env(server.operator_key)


@pytest.mark.parametrize(
    ("url", "domain"),
    [
        ("http://192.0.2.1:7749", "localhost:7749"),
        ("http://[::1]:7749", "localhost:7749"),
        ("http://localhost", "localhost:80"),
        ("https://hutch.example", "hutch.example"),
        ("https://hutch.example:8443/under", "hutch.example:8443"),
    ],
)
def test_env_derives_the_domain_from_the_url(hutch, state, url, domain):
    (state / "data/url").write_text(f"{url}\n")
    variables = evaluated(hutch("env", "--state", state))
    assert (variables["HUTCH_URL"], variables["E2B_DOMAIN"]) == (url, domain)


def test_env_prefers_the_domain_that_the_server_is_set_to(hutch, make_server):
    server = make_server(domain="boxes.example:8443")
    variables = evaluated(hutch("env", "--state", server.state))
    assert variables == server.env() | {"E2B_DOMAIN": "boxes.example:8443"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("url", "http://a/';echo planted;'"),
        ("url", "http://a/$(echo planted)"),
        ("url", "http://a\necho planted"),
        ("url", "file:///planted"),
        ("url", "http://" + "planted" * 1000),
        ("url", ""),
        ("default.key", f"{KEY}';echo planted;'"),
        ("default.key", "planted"),
        ("domain", "a';echo planted;'"),
        ("domain", "planted" * 1000),
        ("domain", ""),
    ],
)
def test_env_neither_prints_nor_quotes_a_file_that_is_not_what_it_should_be(
    hutch, state, name, content
):
    (state / "data" / name).write_text(content)
    message = hutch.fails("env", "--state", state)
    assert name in message
    assert "planted" not in message


@pytest.mark.parametrize("name", ["data", "data/url", "data/default.key", "data/domain"])
def test_env_follows_no_link(hutch, state, name):
    (state / "data/domain").write_text("boxes.example\n")
    assert KEY in hutch("env", "--state", state)
    (state / name).symlink_to((state / name).rename(state / "moved"))
    assert KEY not in hutch.fails("env", "--state", state)


def test_env_does_not_hang_on_a_pipe(hutch, state):
    (state / "data/url").unlink()
    os.mkfifo(state / "data/url")
    assert "not a URL" in hutch.fails("env", "--state", state)


@pytest.mark.parametrize("command", ["env", "ls"])
def test_a_server_that_has_not_started_is_named_as_the_cause(hutch, tmp_path, command):
    assert "no server has written" in hutch.fails(command, "--state", tmp_path)


@pytest.mark.parametrize("command", ["env", "ls"])
def test_another_user_is_told_to_use_sudo(hutch, server, command):
    with open(HUTCH, "rb") as program:  # The build may be where only root can look.
        fd = program.fileno()
        as_nobody = {"executable": f"/proc/self/fd/{fd}", "pass_fds": [fd], "user": "nobody"}
        assert "use sudo" in hutch.fails(command, "--state", server.state, **as_nobody)


def test_the_state_directory_is_enough(hutch, server):
    assert hutch("run", "--state", server.state, "echo", "hi") == "hi\n"


def test_the_operators_key_goes_only_to_its_own_server(hutch, server, stand_in):
    words = ["key", "ls", "--state", server.state]
    assert "operator" in hutch(*words, env={"HUTCH_URL": server.url + "/"})
    assert "set HUTCH_API_KEY" in hutch.fails(*words, env={"HUTCH_URL": stand_in.url})
    assert stand_in.requests == []


def test_a_key_in_the_environment_beats_the_operators(hutch, server):
    words = ["key", "ls", "--state", server.state]
    assert "only the operator's key" in hutch.fails(*words, env={"HUTCH_API_KEY": server.key})
    assert "--state is not used" in hutch.fails(*words, env=server.env())


def test_bad_variables_are_explained(hutch, server):
    for variable, value, message in [
        ("HUTCH_URL", server.listen, "HUTCH_URL: not a URL"),
        ("HUTCH_API_KEY", "a\r\nX: y", "HUTCH_API_KEY does not hold a key"),
        ("HUTCH_API_KEY", KEY, "key"),
    ]:
        assert message in hutch.fails("ls", env=server.env() | {variable: value})


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("variable", ["http_proxy", "all_proxy"])
def test_a_proxy_does_not_capture_loopback(cli, server, stand_in, host, variable):
    url = server.url.replace("127.0.0.1", host)
    assert cli("run", "echo", "hi", env={"HUTCH_URL": url, variable: stand_in.url}) == "hi\n"
    assert stand_in.requests == []

    control = f"import urllib.request; urllib.request.urlopen('{url}')"
    subprocess.run([sys.executable, "-c", control], env={"http_proxy": stand_in.url}, check=True)
    assert len(stand_in.requests) == 1


def test_a_server_that_is_down_is_named(hutch):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unlistening.getsockname()[1]}"
        message = hutch.fails("run", "true", env={"HUTCH_URL": url, "HUTCH_API_KEY": KEY})
    assert f"cannot connect to {url}" in message


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((200, b"<html>"), "not JSON"),
        ((200, {}), "not a list"),
        ((502, b"<html>"), "status 502"),
        ((500, {"code": 500, "message": "a\x1b[2Jb\x9bc"}), "a?[2Jb??c"),
    ],
)
def test_a_strange_reply_is_reported_harmlessly(hutch, stand_in, reply, message):
    stand_in.reply = reply
    assert message in hutch.fails("ls", env=stand_in.env)


def test_the_reason_for_waiting_is_not_repeated(hutch, stand_in):
    stand_in.reply = (503, {"code": 503, "message": "not yet"})
    process = hutch.start("create", env=stand_in.env)
    wait_for(lambda: len(stand_in.requests) >= 3, "it to ask again")
    process.terminate()
    assert hutch.finish(process, -15) == (b"", b"hutch: waiting for the server: not yet\n")


def test_keys_are_made_listed_and_revoked(hutch, server):
    local = ["--state", server.state]
    key = hutch("key", "create", "cli-life", *local)
    assert re.fullmatch(r"e2b_[0-9a-f]{40}\n", key)
    assert hutch("ls", "--json", env=server.env(key.strip())) == "[]\n"

    table = hutch("key", "ls", *local)
    assert table.split()[:3] == ["ID", "NAME", "TENANT"]
    assert re.search(r" cli-life +cli-life +no +user +spawn,manage +- +- +\d+s ago +-\n", table)
    assert key.strip() not in table + hutch("key", "ls", "--json", *local)

    assert hutch("key", "rm", "cli-life", *local) == ""
    hutch.fails("ls", env=server.env(key.strip()))
    assert "cli-life" in hutch.fails("key", "rm", "cli-life", *local)


def test_a_key_can_join_a_tenant_and_expire(hutch, server):
    local = ["--state", server.state]
    hutch("key", "create", "cli-joins", "--tenant", "default", "--expires", "2d", *local)
    keys = json.loads(hutch("key", "ls", "--json", *local))
    (made,) = [key for key in keys if key["name"] == "cli-joins"]
    life = datetime.fromisoformat(made["expires_at"]) - datetime.fromisoformat(made["created_at"])
    assert made["tenant"] == "default"
    assert abs(life - timedelta(days=2)) < timedelta(seconds=2)
    hutch("key", "rm", made["id"], *local)
    assert made["id"] not in hutch("key", "ls", "-q", *local).split()


def test_no_key_goes_to_the_port_of_a_server_that_has_gone(hutch, own, stand_in):
    own.kill()
    (own.state / "data/url").write_text(stand_in.url)
    assert "no server is running" in hutch.fails("ls", "--state", own.state)
    assert stand_in.requests == []
    own.start()  # To remove the cgroups that the kill left.
