"""Signed links to /files, which name no sandbox and need no header."""

import pytest
from helpers import MULTIPART, OCTET_STREAM, multipart, refusal
from raw import Client

NAME = "📄 a+b 50%.txt"


@pytest.fixture
def fetch(server):
    def request(url, method="GET", **options):
        assert url.startswith(server.url + "/files?")
        return Client(server.url).request(method, url.removeprefix(server.url), **options)

    return request


@pytest.mark.parametrize("user", [None, "root"])
@pytest.mark.parametrize("lifetime", [None, 60])
def test_signed_links_upload_and_download(sandbox, fetch, user, lifetime):
    body = multipart(("file", "ignored", b"signed"))
    fetch(sandbox.upload_url(NAME, user, lifetime), "POST", body=body, headers=MULTIPART).expect(
        200
    )
    assert sandbox.files.get_info(NAME, user).owner == (user or "user")
    assert fetch(sandbox.download_url(NAME, user, lifetime)).body == b"signed"


def test_a_space_may_be_written_as_a_plus(sandbox, fetch):
    sandbox.files.write(NAME, "signed")
    assert fetch(sandbox.download_url(NAME).replace("%20", "+")).body == b"signed"


def test_a_link_finds_its_own_sandbox(make_sandbox, fetch):
    sandboxes = [make_sandbox() for _ in range(3)]
    for sandbox in sandboxes:
        sandbox.files.write("id", sandbox.sandbox_id)
    for sandbox in sandboxes:
        assert fetch(sandbox.download_url("id")).body.decode() == sandbox.sandbox_id


def test_an_expired_link_says_so(sandbox, fetch):
    reply = fetch(sandbox.download_url("/etc/hosts", use_signature_expiration=-10))
    assert reply.expect(401) == {"code": 401, "message": "signature is already expired"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("hosts", "passwd"),
        ("username=user", "username=root"),
        ("signature_expiration=", "signature_expiration=9"),
        ("signature_expiration=", "unsigned="),
        ("signature=v1_", "signature=v1_A"),
    ],
)
def test_an_altered_link_is_refused(sandbox, fetch, old, new):
    url = sandbox.download_url("/etc/hosts", "user", 60)
    assert fetch(url).status == 200
    assert "expired" not in refusal(fetch(url.replace(old, new)), 401)


def test_a_link_serves_one_direction_only(sandbox, fetch):
    sandbox.files.write("note", "original")
    refusal(fetch(sandbox.upload_url("note")), 401)
    refusal(fetch(sandbox.download_url("note"), "POST", body=b"new", headers=OCTET_STREAM), 401)
    assert sandbox.files.read("note") == "original"


def test_a_link_does_not_open_another_sandbox_named_in_the_headers(make_sandbox, server, fetch):
    signer, other = make_sandbox(), make_sandbox()
    url = signer.download_url("/etc/hosts")
    assert fetch(url, headers=server.api.inside(signer.sandbox_id, None).headers).status == 200
    refusal(fetch(url, headers=server.api.inside(other.sandbox_id, None).headers), 401)


def test_a_link_dies_with_its_sandbox(sandbox, fetch):
    url = sandbox.download_url("/etc/hosts")
    assert fetch(url).status == 200
    sandbox.kill()
    refusal(fetch(url), 401)


def test_a_page_of_any_origin_may_use_a_link(sandbox, fetch):
    origin = {"Origin": "http://app.test"}
    download = fetch(sandbox.download_url("/etc/hosts"), headers=origin)
    asking = origin | {"Access-Control-Request-Method": "POST"}
    preflight = fetch(sandbox.upload_url("note"), "OPTIONS", headers=asking)
    assert (download.status, preflight.status) == (200, 204)
    for reply in (download, preflight):
        assert reply.headers["Access-Control-Allow-Origin"] == "*"
