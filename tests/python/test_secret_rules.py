"""Rules that add headers, and so secrets, to a sandbox's HTTPS requests."""

import hashlib
import os
import ssl
import threading
import uuid

import pytest
from e2b import CommandExitException, SandboxException, Secret
from egress_fixtures import *  # noqa: F403
from egress_fixtures import connecting, curl, echo, inside, logged, rule
from helpers import (
    MIB,
    create_on,
    each_pause,
    new_key,
    python_command,
    sdk_options,
    sh,
    stored_bytes,
)
from stand_ins import Authority
from waiting import PATIENCE_S, wait_for

# Has `ask`, which makes a request on one kept-alive connection.
KEPT_ALIVE = """
        import http.client, sys
        connection = http.client.HTTPSConnection("{name}")
        def ask(path="/", **headers):
            connection.request("GET", path, headers=headers)
            return connection.getresponse().read().decode()
"""


@pytest.fixture
def site(world, name):
    return world.site(name, f"other-{name}")


@pytest.fixture
def secret(hutch, name):
    """The value of a secret called `name`."""
    value = f"secret-{uuid.uuid4().hex}"
    Secret.create(name, value, **sdk_options(hutch))
    return value


@pytest.fixture
def box(make, name, secret):
    return make(rules=rule(name, Token=Secret.fill(name)))


def tokens(site):
    return [request.headers["Token"] for request in site.requests]


def test_the_secret_reaches_the_server_and_is_nowhere_else(hutch, site, box, name, secret):
    printed = curl(box, f"--trace-ascii /tmp/trace --include https://{name}")
    assert tokens(site) == [secret]

    # The search is for half of it, and finds the other half that is planted to prove the search.
    sought, planted = secret[:24], secret[24:]
    box.files.write("/var/tmp/planted", planted)
    # The rest of its disk is the base layer, which is older than the secret.
    recent = "find / -xdev -type f -newer /etc/hostname -print0 | xargs -0 cat"
    everything = f"{recent}; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; env"
    sh(box, f"({everything}) >/dev/shm/all 2>/dev/null", user="root")
    found = box.files.read("/dev/shm/all", format="bytes", user="root")
    assert planted.encode() in found
    assert b"== Info" in found

    places = [printed, logged(hutch, box), hutch.log(), repr(box.get_info())]
    for place in found, stored_bytes(hutch), *(text.encode() for text in places):
        assert sought.encode() not in place


@pytest.mark.parametrize(
    "program",
    [
        "curl -sS -H 'token: mine' URL",
        """python3 -c 'import urllib.request as r; print(r.urlopen("URL").read().decode())'""",
        """python3 -c 'from pip._vendor import requests; print(requests.get("URL").text)'""",
        """node -e 'fetch("URL").then(reply => reply.text()).then(console.log)'""",
    ],
    ids=["curl", "urllib", "requests", "node"],
)
def test_programs_need_no_setting_up(site, box, name, secret, program):
    assert sh(box, program.replace("URL", f"https://{name}/")) == "hello"
    [request] = site.requests
    assert request.headers.get_all("Token") == [secret]
    assert not [header for header in request.headers if header.startswith("X-Forwarded")]


def test_each_request_on_a_connection_gets_the_latest_value(hutch, site, box, name, secret):
    source = (
        KEPT_ALIVE.format(name=name) + "        ask(); ask(); print(flush=True); input(); ask()"
    )
    program = box.commands.run(python_command(source), background=True, stdin=True)
    wait_for(lambda: len(site.requests) == 2, "two requests")
    Secret.update(name, "rotated", **sdk_options(hutch))
    box.commands.send_stdin(program.pid, "\n")
    program.wait()
    assert tokens(site) == [secret, secret, "rotated"]
    assert site.connections == 1


def test_a_missing_secret_is_explained(hutch, site, box, make, name):
    Secret.destroy(name, **sdk_options(hutch))
    reply = curl(box, f"-w %{{http_code}} https://{name}")
    assert f'there is no secret "{name}"' in reply
    assert reply.endswith("502")
    assert site.requests == []
    with pytest.raises(SandboxException, match="there is no secret"):
        make(rules=rule(name, Token=Secret.fill(name)))


def test_a_randomized_placeholder_is_filled_only_for_who_knows_it(hutch, make, site, name):
    made = Secret.create(name, "value", randomized_placeholder=True, **sdk_options(hutch))
    sandbox = make(rules=rule(name, Token=f"Bearer {made.placeholder}"))
    for sent in f"Bearer {made.placeholder}", "its own", "":
        assert curl(sandbox, f"-H 'Token: {sent}' https://{name}") == "hello"
    assert tokens(site) == ["Bearer value", "its own", None]
    assert made.placeholder not in repr(sandbox.get_info())
    with pytest.raises(SandboxException, match="has a randomized placeholder"):
        make(rules=rule(name, Token=Secret.fill(name)))


def test_only_https_requests_for_the_named_host_get_it(site, box, name):
    other = f"other-{name}"
    for arguments in [
        f"http://{name}",
        f"https://{other}",
        f"https://{other} -H Host:{name}",
        f"https://{name} -H Host:{other}",
        f"https://{name} -X TRACE",
    ]:
        assert curl(box, arguments) == "hello", arguments
    assert "hutch:" in curl(box, f"https://{name} --request-target https://{other}/")
    assert tokens(site) == [None] * 5


def test_a_placeholder_that_the_program_sends_is_not_filled(site, box, name):
    placeholder = Secret.fill(name)
    assert curl(box, f"-H 'Echo: {placeholder}' -d '{placeholder}' https://{name}") == "hello"
    assert (site.requests[0].headers["Echo"], site.requests[0].body) == (
        placeholder,
        placeholder.encode(),
    )


@pytest.mark.parametrize("fault", ["another name", "another authority"])
def test_a_server_that_cannot_prove_its_name_is_sent_nothing(world, hutch, box, name, fault):
    if fault == "another name":
        tls = world.authority.server_context("elsewhere.test")
    else:
        tls = Authority(world.directory).server_context(name)
    impostor = world.site(name, tls=tls)
    reply = curl(box, f"--insecure -w %{{http_code}} https://{name}")
    assert f"the certificate of {name} is not trusted" in reply
    assert reply.endswith("502")
    assert impostor.requests == []
    assert "is not trusted" in logged(hutch, box)


def test_the_sandbox_cannot_send_it_to_a_server_of_its_choice(world, site, box, name):
    elsewhere = world.site(f"elsewhere-{name}")
    assert "not trusted" in curl(box, f"https://{name} --connect-to ::{elsewhere.address}")
    assert elsewhere.requests == []


def test_other_tls_passes_untouched(world, site, box, name):
    real = ssl.PEM_cert_to_DER_cert((world.authority.directory / f"{name}.pem").read_text())
    source = f"""
        import socket, ssl
        names = "other-{name}", "{name}", "{name}"
        for name, protocol in zip(names, ["http/1.1", "h2", "http/1.1"]):
            context = ssl.create_default_context()
            context.set_alpn_protocols([protocol])
            tls = context.wrap_socket(socket.create_connection((name, 443)), server_hostname=name)
            print(tls.getpeercert(True).hex())
    """
    assert [shown == real.hex() for shown in inside(box, source).split()] == [True, True, False]


def test_a_program_that_does_not_trust_the_server_is_named_in_the_log(
    hutch, world, site, box, name
):
    box.files.write("/tmp/only.pem", world.authority.certificate.read_text())
    assert "certificate problem" in curl(box, f"--cacert /tmp/only.pem --capath /no https://{name}")
    wait_for(lambda: "SSL_CERT_FILE" in logged(hutch, box), "the reason to be logged")


def test_a_rule_grants_no_access(make, site, name):
    assert connecting(make(allow_out=[], rules=rule(name, Token="a")), name) == "no such name"


def test_the_most_specific_rule_wins(world, make, name):
    hosts = [name, f"a.{name}", f"a.b.{name}", f"c.b.{name}"]
    site = world.site(*hosts)
    rules = rule(f"*.{name}", Token="wide") | rule(f"*.b.{name}", Token="narrow")
    sandbox = make(rules=rules | rule(hosts[3], Token="exact"))
    curl(sandbox, " ".join(f"https://{host}" for host in hosts))
    assert tokens(site) == [None, "wide", "narrow", "exact"]


def test_a_rule_can_be_added_and_taken_away(make, site, name):
    sandbox = make()
    for network in {"rules": rule(name, Token="a")}, {}:
        sandbox.update_network(network)
        assert curl(sandbox, f"https://{name}") == "hello"
    assert tokens(site) == ["a", None]


def test_an_open_connection_cannot_use_a_rule_that_has_gone(site, box, name, secret):
    source = KEPT_ALIVE.format(name=name) + "        ask(); print(flush=True); input(); ask()"
    program = box.commands.run(python_command(source), background=True, stdin=True)
    next(iter(program))
    box.update_network({})
    box.commands.send_stdin(program.pid, "\n")
    with pytest.raises(CommandExitException):
        program.wait()
    assert tokens(site) == [secret]


@pytest.mark.parametrize("framing", ["", "-H Transfer-Encoding:chunked"])
def test_large_bodies_pass_both_ways(site, box, name, secret, framing):
    site.pages["/echo"] = lambda http: http.reply(http.body)
    content = os.urandom(12 * MIB)
    box.files.write("/tmp/body", content)
    digest = sh(box, f"curl -sS {framing} -T /tmp/body https://{name}/echo | sha256sum")
    assert digest.startswith(hashlib.sha256(content).hexdigest())
    assert tokens(site) == [secret]


def test_a_reply_streams_and_one_cut_short_fails(site, box, name):
    go_on = threading.Event()

    def stream(http):
        http.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n")
        go_on.wait(PATIENCE_S)
        http.close_connection = True

    site.pages["/"] = stream
    program = box.commands.run(f"curl -sN https://{name}", background=True)
    assert next(iter(program))[0] == "first"
    go_on.set()
    with pytest.raises(CommandExitException):
        program.wait()


def test_a_server_that_closes_between_requests_is_dialled_again(site, box, name, secret):
    site.pages["/"] = lambda http: http.reply(b"bye", headers={"Connection": "close"})
    assert curl(box, f"https://{name} https://{name}") == "byebye"
    assert (tokens(site), site.connections) == ([secret] * 2, 2)


def test_a_websocket_is_opened_with_the_secret(site, box, name, secret):
    def upgrade(http):
        http.wfile.write(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
        http.close_connection = True
        echo(http.connection)

    site.pages["/"] = upgrade
    script = f"""
        const headers = {{ Connection: "Upgrade", Upgrade: "websocket" }};
        require("https").get("https://{name}", {{ headers }}).on("upgrade", (_, socket) => {{
            socket.once("data", (data) => (console.log(String(data)), socket.destroy()));
            socket.write("frame");
        }});
    """
    assert sh(box, f"node -e '{script}'") == "frame"
    assert tokens(site) == [secret]


@each_pause
def test_rules_survive_a_pause_and_a_fork(site, box, name, secret, kind):
    box.pause(keep_memory=kind == "full")
    [copy] = box.connect().fork()
    with copy:
        assert curl(box, f"https://{name}") == curl(copy, f"https://{name}") == "hello"
    assert tokens(site) == [secret] * 2


def test_secrets_and_the_authority_survive_the_server(world, site, name):
    with world.hutch() as server:
        Secret.create(name, "lasting", **sdk_options(server))
        sandbox = create_on(server, network={"rules": rule(name, Token=Secret.fill(name))})
        server.kill()
        server.start()
        assert curl(sandbox, f"https://{name}") == "hello"
        assert b"PRIVATE KEY" not in stored_bytes(server)
    assert tokens(site) == ["lasting"]


def test_a_sandbox_gets_its_own_tenants_secret_of_that_name(hutch, site, box, name, secret):
    key = new_key(hutch, "another")["key"]
    Secret.create(name, "theirs", **sdk_options(hutch, key))
    with create_on(hutch, key, network={"rules": rule(name, Token=Secret.fill(name))}) as theirs:
        assert curl(theirs, f"https://{name}") == curl(box, f"https://{name}")
    assert tokens(site) == ["theirs", secret]
