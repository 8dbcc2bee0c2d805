"""Behind nginx, which does the TLS, as examples/nginx.conf sets it up."""

import re
import subprocess
from types import SimpleNamespace

import pytest
from certificates import DOMAIN, SDK_CLIENTS, SecureClient, make_chains, run_sdk_client
from helpers import MULTIPART, OCTET_STREAM, b64, create, multipart, start
from mcp_calls import Agent
from nginx import running_nginx
from previews import PORT, noise, read_exactly, say, sha256, start_site, upgrade
from private_network import private_network
from server import HUTCH, ROOT, Server
from waiting import wait_for

PUBLIC_URL = f"https://api.{DOMAIN}"


@pytest.fixture(scope="module")
def proxied(server, tmp_path_factory):
    """The shared server has built the base layer, which takes a network."""
    directory = tmp_path_factory.mktemp("nginx")
    chains = make_chains(directory)
    site = (ROOT / "examples/nginx.conf").read_text()
    live = "/etc/letsencrypt/live/sandboxes.example.com"
    site = site.replace(f"{live}/fullchain.pem", str(chains.first.certificate))
    site = site.replace(f"{live}/privkey.pem", str(chains.first.key))
    site = site.replace("sandboxes.example.com", DOMAIN)

    behind = Server(domain=DOMAIN, public_url=PUBLIC_URL, ucan={"trusted": ["did:web:root.test"]})
    behind.listen = "127.0.0.1:7749"

    def client(label):
        return SecureClient("https://127.0.0.1:443", {"Host": f"{label}.{DOMAIN}"}, chains.root)

    with private_network(), running_nginx(directory, site), behind:
        api = client("api").with_key(behind.key)
        yield SimpleNamespace(server=behind, api=api, client=client, authority=chains.root)


@pytest.fixture
def box(proxied):
    sandbox, direct = create(proxied.api)
    envd = proxied.client(f"49983-{sandbox}").with_headers(direct.headers)
    return SimpleNamespace(envd=envd, site=proxied.client(f"{PORT}-{sandbox}"))


@pytest.mark.parametrize("client", SDK_CLIENTS.values(), ids=SDK_CLIENTS)
def test_an_sdk_needs_only_the_domain_and_a_key(proxied, client, tmp_path):
    run_sdk_client(client, proxied.server.key, proxied.authority, tmp_path)


def test_settings_links_and_the_identity_come_from_public_url(proxied):
    env = subprocess.check_output([HUTCH, "env", "--state", proxied.server.state], text=True)
    assert f"HUTCH_URL='{PUBLIC_URL}'" in env
    assert f"E2B_DOMAIN='{DOMAIN}'" in env
    forged = proxied.client("other").with_key(proxied.server.key)
    assert forged.get("/.well-known/did.json").expect(200)["id"] == f"did:web:api.{DOMAIN}"

    form = multipart(("path", None, b"/workspace/data/a"), ("file", "a", b"kept"))
    link = forged.post("/artifacts/upload", body=form, headers=MULTIPART).expect(200)["url"]
    assert link.startswith(f"{PUBLIC_URL}/artifacts/")
    assert proxied.client("api").get(link.removeprefix(PUBLIC_URL)).body == b"kept"


def test_output_comes_while_the_command_runs(box):
    with start(box.envd, "echo early; sleep 999")[1] as stream:
        data = next(each["event"]["data"] for each in stream if "data" in each["event"])
    assert data == {"stdout": b64(b"early\n")}


def test_a_large_file_passes_both_ways(box):
    where = {"path": "noise"}
    box.envd.post("/files", query=where, headers=OCTET_STREAM, body=noise(16)).expect(200)
    assert sha256([box.envd.get("/files", query=where).body]) == sha256(noise(16))


def test_a_preview_knows_its_public_name_and_can_be_upgraded(box):
    start_site(box.envd)
    seen = box.site.get("/").expect(200)["headers"]
    assert (seen["x-forwarded-proto"], seen["host"]) == ("https", box.site.headers["Host"])
    with box.site.socket() as connection:
        upgrade(box.site, connection)
        connection.sendall(b"ping")
        assert read_exactly(connection, 4) == b"ping"


def test_mcp_works_from_the_public_origin(proxied):
    agent = Agent(proxied.api.with_headers({"Origin": PUBLIC_URL}))
    assert agent.ok("sandbox_run", code="echo hello")["output"].strip() == "hello"
    assert re.fullmatch(rf"https://8000-\w+\.{DOMAIN}/?", agent.ok("sandbox_url", port=8000)["url"])


def test_the_log_has_nginxs_own_id_for_a_request(proxied):
    request_id = proxied.api.get("/sandboxes/missing").headers["X-Request-Id"]
    assert len(request_id) == 32
    wait_for(lambda: request_id in proxied.server.log(), "the request's line")


def test_odd_headers_pass_but_a_sandbox_cannot_give_nginx_orders(box):
    start_site(box.envd)
    seen = box.site.get("/", headers={"X-Os-Api_Key": "a" * 20000}).expect(200)["headers"]
    assert len(seen["x-os-api_key"]) == 20000
    head = f"X-Accel-Redirect: /elsewhere\r\nX-Long: {'a' * 9000}\r\nContent-Length: 3"
    assert box.site.get(say(f"HTTP/1.1 200 OK\r\n{head}\r\n\r\nown")).body == b"own"
