"""HTTPS under a domain, with a wildcard certificate from an authority that the tests make."""

import os
import signal
import socket
import subprocess
from functools import partial
from types import SimpleNamespace

import pytest
from certificates import DOMAIN, SDK_CLIENTS, SecureClient, make_chains, run_sdk_client
from helpers import (
    MIB,
    OCTET_STREAM,
    at_once,
    create,
    idle_footprint,
    output,
    refusal,
    refused_start,
    wait_for_footprint,
)
from previews import PORT, noise, read_exactly, sha256, start_site, upgrade
from private_network import private_network
from raw import read_reply, read_response
from server import HUTCH, Server
from waiting import PATIENCE_S, wait_for


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return make_chains(tmp_path_factory.mktemp("certificates"))


def settings_for(chain):
    return {"domain": DOMAIN, "tls": {name: str(path) for name, path in vars(chain).items()}}


def secure(server, certificates, label="api"):
    headers = {"Host": f"{label}.{DOMAIN}", "X-API-Key": server.key}
    return SecureClient(server.url, headers, certificates.root)


def name_served(client):
    with client.socket() as connection:
        return dict(field for (field,) in connection.getpeercert()["subject"])["commonName"]


@pytest.fixture(scope="module")
def running(certificates):
    with Server(**settings_for(certificates.first)) as server:
        sandbox_id, envd = create(server.api)
        start_site(envd)
        yield SimpleNamespace(
            server=server,
            api=secure(server, certificates),
            site=secure(server, certificates, f"{PORT}-{sandbox_id}"),
            envd=secure(server, certificates, f"49983-{sandbox_id}").with_headers(envd.headers),
        )


@pytest.fixture
def tls(running):
    """A server with a sandbox and a site, which must leak nothing in the test."""
    level = idle_footprint(running.server)
    yield running
    wait_for_footprint(running.server, level)


@pytest.mark.usefixtures("running")  # It builds the base layer, which takes a network.
@pytest.mark.parametrize("client", SDK_CLIENTS.values(), ids=SDK_CLIENTS)
def test_an_sdk_needs_only_the_domain_and_a_key(certificates, tmp_path, client):
    server = Server(**settings_for(certificates.first))
    server.listen = "127.0.0.1:443"
    with private_network(), server:
        assert (server.state / "data/domain").read_text() == DOMAIN + "\n"
        run_sdk_client(client, server.key, certificates.root, tmp_path)


def test_the_domain_is_announced_with_a_port_that_is_not_443(tls):
    announced = (tls.server.state / "data/domain").read_text()
    assert announced == f"{DOMAIN}:{tls.api.address[1]}\n"


def test_a_preview_knows_that_it_was_reached_by_https(tls):
    assert tls.site.get("/").expect(200)["headers"]["x-forwarded-proto"] == "https"


@pytest.mark.concurrent
def test_large_bodies_arrive_whole(tls):
    digest, where = sha256(noise(16)), {"path": "noise"}
    assert tls.site.post("/", body=noise(16)).expect(200)["sha256"] == digest
    tls.envd.post("/files", query=where, headers=OCTET_STREAM, body=noise(16)).expect(200)
    assert sha256([tls.envd.get("/files", query=where).body]) == digest
    assert output(tls.envd, "head -c 3000000 /dev/zero | tr '\\0' x") == "x" * 3000000


def test_an_upgraded_connection_leaves_no_byte_waiting_in_a_record(tls):
    with upgrade(tls.site, tls.site.socket()) as connection:
        for size in (1, 4097, 16384, 16385, 100000):
            message = os.urandom(size)
            connection.sendall(message)
            assert read_exactly(connection, size) == message


def test_plain_http_is_only_for_this_machine(tls):
    plain = tls.server.api
    plain.get("/v2/sandboxes").expect(200)
    with socket.create_connection(plain.address, PATIENCE_S, ("127.0.0.2", 0)) as connection:
        connection.sendall(plain.head("GET", "/v2/sandboxes"))
        assert "https://" in refusal(read_reply(read_response(connection)), 400)


@pytest.mark.parametrize(
    "sent", [b"", b"\x16", b"\x16\x03\x01\x00\x04junk", b"\x16" * MIB], ids=len
)
def test_a_broken_handshake_harms_nothing(tls, sent):
    with tls.server.api.socket() as connection:
        connection.send(sent, socket.MSG_DONTWAIT)
    tls.api.get("/v2/sandboxes").expect(200)


@pytest.fixture
def renewable(make_server, certificates, tmp_path):
    """A server whose files are links, and a way to move them and send SIGHUP."""
    links = SimpleNamespace(certificate=tmp_path / "live.crt", key=tmp_path / "live.key")

    def point(certificate, key):
        for link, target in ((links.certificate, certificate), (links.key, key)):
            link.unlink(missing_ok=True)
            link.symlink_to(target)

    def renew(certificate, key):
        """Returns what the server then logs about it."""
        point(certificate, key)
        before = len(server.log())
        os.kill(server.pid, signal.SIGHUP)
        wait_for(lambda: "certificate" in server.log()[before:], "the server to reload")
        return server.log()[before:]

    point(**vars(certificates.first))
    server = make_server(**settings_for(links))
    return secure(server, certificates), renew


@pytest.mark.concurrent
def test_sighup_serves_the_new_certificate_and_drops_no_connection(renewable, certificates):
    api, renew = renewable
    assert name_served(api) == "first"
    with api.socket() as earlier:
        at_once([partial(renew, **vars(certificates.second))] + [partial(name_served, api)] * 8)
        assert name_served(api) == "second"
        earlier.sendall(api.head("GET", "/v2/sandboxes"))
        read_reply(read_response(earlier)).expect(200)


@pytest.fixture
def mistakes(certificates, tmp_path):
    """Pairs of files that cannot be served, each with what the complaint must name."""
    good = certificates.second
    (tmp_path / "cut").write_text(good.certificate.read_text()[:-100])
    (tmp_path / "empty").touch()
    lock = ["openssl", "pkey", "-aes128", "-passout", "pass:secret", "-in", good.key]
    (tmp_path / "locked").write_bytes(subprocess.check_output(lock))
    return [
        (good.certificate, certificates.first.key, "tls.key is not the key"),
        (good.certificate, tmp_path / "locked", "passphrase"),
        (good.certificate, tmp_path / "missing", "no such file"),
        (tmp_path / "empty", good.key, "tls.certificate"),
        (tmp_path / "cut", good.key, "tls.certificate"),
    ]


def test_a_bad_renewal_leaves_the_old_certificate_in_use(renewable, certificates, mistakes):
    api, renew = renewable
    for certificate, key, named in mistakes:
        assert named in renew(certificate, key)
        assert name_served(api) == "first"
    renew(**vars(certificates.second))
    assert name_served(api) == "second"


def test_a_bad_certificate_stops_the_start(make_server, mistakes):
    server = make_server(start=False, storage={"driver": "directory"})
    for certificate, key, named in mistakes:
        server.settings |= settings_for(SimpleNamespace(certificate=certificate, key=key))
        assert named in refused_start(server)


def test_the_gateways_user_need_not_be_able_to_read_the_key(tls, certificates):
    reader = subprocess.run(["cat", certificates.first.key], user="hutch", capture_output=True)
    assert b"Permission denied" in reader.stderr
    assert name_served(tls.api) == "first"


def test_the_command_line_follows_a_public_url_with_its_port_and_authority(
    make_server, certificates
):
    server = make_server(**settings_for(certificates.first))
    public = f"https://api.{DOMAIN}:8443"
    server.settings["public_url"] = public
    server.restart()
    printed = subprocess.check_output([HUTCH, "env", "--state", server.state], text=True)
    assert f"HUTCH_URL='{public}'" in printed and f"E2B_DOMAIN='{DOMAIN}:8443'" in printed

    def complaint(**trust):
        """The certificate does not name this address, which shows once its issuer is known."""
        variables = {"HUTCH_URL": f"https://{server.listen}", "HUTCH_API_KEY": server.key, **trust}
        return subprocess.run(
            [HUTCH, "ls"], env=variables, capture_output=True, text=True, check=False
        ).stderr

    assert "issuer" in complaint() and "SSL_CERT_FILE" in complaint()
    assert "subject name" in complaint(SSL_CERT_FILE=str(certificates.root))
