"""The settings file, and the errors that it can hold."""

import re
import socket

import pytest
from helpers import refused_start

MISTAKES = {
    "unknown key": ("user: hutch\nstorgae: {}\n", ["2", "storgae", "storage"]),
    "unknown inner key": (
        "defaults:\n  cpus: 1\n  memory_md: 64\n",
        ["3", "memory_md", "memory_mb"],
    ),
    "repeated key": ("user: hutch\nuser: hutch\n", ["2", "user"]),
    "not a number": ("defaults: {cpus: many}\n", ["1", "cpus"]),
    "out of range": ("defaults: {memory_mb: -1}\n", ["memory_mb"]),
    "not a section": ("storage: 3\n", ["storage"]),
    "not a single value": ("user: [a, b]\n", ["user"]),
    "unknown choice": ("storage: {driver: zfs}\n", ["driver", "btrfs"]),
    "default over its cap": ("defaults: {timeout_s: 99}\ncaps: {timeout_s: 9}\n", ["timeout_s"]),
    "not a URL": ("public_url: hutch.test\n", ["public_url"]),
    "unknown user": ("user: nobody-here\n", ["nobody-here"]),
    "root as the user": ("user: root\n", ["root"]),
    "not YAML": ("user: 'hutch\n", ["hutch.yaml"]),
    "not a mapping": ("- listen\n", ["hutch.yaml"]),
    "endless nesting": ("storage: " + "[" * 5000, ["hutch.yaml"]),
    "an alias of itself": ("storage: &again {storage: *again}\n", ["hutch.yaml"]),
}


@pytest.mark.parametrize(("text", "named"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_stops_the_start_and_is_named(make_server, text, named):
    server = make_server(start=False)
    complaint = refused_start(server, text).replace(str(server.directory), "")
    message = complaint.partition("error")[2] or complaint
    assert all(word in message for word in named), complaint
    assert not (server.state / "pool.img").exists()


def test_a_port_that_is_taken_is_named(make_server):
    server = make_server(start=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        server.listen = f"127.0.0.1:{taken.getsockname()[1]}"
        assert server.listen in refused_start(server)


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.1:65536", "127.0.0.1:port"])
def test_a_bad_address_is_named(make_server, address):
    server = make_server(start=False)
    server.listen = address
    assert address in refused_start(server)


def test_the_command_line_wins_over_the_file(make_server, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = f"127.0.0.1:{taken.getsockname()[1]}"
        server = make_server(listen=listen, state=str(tmp_path / "unused"))
    assert server.listen != listen
    assert not (tmp_path / "unused").exists()


def test_the_public_url_is_the_one_announced(make_server):
    server = make_server()
    server.settings["public_url"] = "https://hutch.test"
    server.restart()
    assert (server.state / "data/url").read_text() == "https://hutch.test\n"


def test_a_tenant_that_does_not_exist_is_warned_of(make_server):
    remote = make_server()
    log = make_server(
        metrics={"tenants": ["default", "monitoring"]},
        network={"allow_private": [{"cidr": "10.9.0.1", "tenants": ["ops", "default"]}]},
        e2b={
            "api_url": remote.url,
            "sandbox_url": remote.url,
            "api_key": remote.key,
            "tenants": ["payers"],
        },
    ).log()
    assert set(re.findall(r"(\S+) names the tenant (\w+), which does not exist", log)) == {
        ("metrics.tenants", "monitoring"),
        ("network.allow_private", "ops"),
        ("e2b.tenants", "payers"),
    }
