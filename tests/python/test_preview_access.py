"""Who may reach a preview, what of hutch's crosses it, and what a pause or a kill does to it."""

from contextlib import ExitStack, suppress
from types import SimpleNamespace

import pytest
from helpers import create, output, refusal
from previews import PORT, by_headers, by_host, hold, read_head, say, start_site, upgrade
from raw import Client
from waiting import wait_for

INTERPRETER_PORT = 49999
TRAFFIC_TOKEN = "E2b-Traffic-Access-Token"
PRIVATE = {"allowPublicTraffic": False}
WAKING = {"autoPause": True, "autoResume": {"enabled": True}}

either_way = pytest.mark.parametrize("reach", [by_host, by_headers])


@pytest.fixture
def make_site(victim):
    """Makes sandboxes that run the site, from the fields of a create."""
    with ExitStack() as sandboxes:

        def make(**fields):
            made = victim.api.post("/v2/sandboxes", {"templateID": "base", **fields}).expect(201)
            box = SimpleNamespace(
                id=made["sandboxID"],
                path=f"/sandboxes/{made['sandboxID']}",
                token=made["envdAccessToken"],
                traffic_token=made.get("trafficAccessToken"),
            )
            sandboxes.callback(victim.api.delete, box.path)
            start_site(victim.api.inside(box.id, box.token))
            return box

        yield make


@pytest.fixture(scope="module", autouse=True)
def running_site(quiet):
    start_site(quiet.envd)


def headers_seen(site, headers=None):
    return site.get("/", headers=headers).expect(200)["headers"]


def test_a_private_preview_needs_its_own_traffic_token(victim, make_site):
    box, other = make_site(network=PRIVATE), make_site(network=PRIVATE)
    strangers = [
        {},
        {TRAFFIC_TOKEN: ""},
        {TRAFFIC_TOKEN: box.traffic_token[:-1]},
        {TRAFFIC_TOKEN: other.traffic_token},
        {"X-Access-Token": other.token},
    ]
    for reach in (by_host, by_headers):
        site = reach(victim.server, box.id)
        for headers in strangers:
            assert TRAFFIC_TOKEN in refusal(site.get("/", headers=headers), 403)
        assert box.traffic_token not in str(headers_seen(site, {TRAFFIC_TOKEN: box.traffic_token}))
        refusal(reach(victim.server, box.id, PORT + 1).get("/"), 403)


def test_the_traffic_token_does_not_open_the_files(victim, make_site):
    box = make_site(network=PRIVATE)
    envd = victim.api.inside(box.id, box.traffic_token)
    headers = {TRAFFIC_TOKEN: box.traffic_token}
    assert envd.get("/files", query={"path": "/etc/passwd"}, headers=headers).status == 401


@either_way
def test_the_interpreters_port_is_never_public(victim, reach):
    refusal(reach(victim.server, victim.id, INTERPRETER_PORT).post("/execute", {"code": "1"}), 403)


@either_way
def test_hutchs_credentials_do_not_enter_the_sandbox(victim, reach):
    ours = {
        "X-API-Key": victim.server.key,
        "Authorization": f"Bearer {victim.server.operator_key}",
        "X-Access-Token": victim.envd.headers["X-Access-Token"],
        TRAFFIC_TOKEN: "anything",
    }
    seen = headers_seen(reach(victim.server, victim.id), ours)
    assert not {name.lower() for name in ours} & seen.keys()
    assert not [name for name in seen if name.startswith("e2b-")]


@either_way
def test_an_applications_own_credentials_do(victim, reach):
    theirs = {"x-api-key": "one", "authorization": "Bearer two", "x-access-token": "three"}
    assert theirs.items() <= headers_seen(reach(victim.server, victim.id), theirs).items()


def test_the_site_sees_the_host_that_was_asked_for(victim):
    site = by_host(victim.server, victim.id)
    assert headers_seen(site)["host"] == site.headers["Host"]


FORWARDED = {"x-forwarded-host": "claimed.test", "x-forwarded-proto": "https"}


def test_a_visitor_cannot_say_how_it_was_forwarded(victim):
    site = by_host(victim.server, victim.id)
    seen = headers_seen(site, FORWARDED)
    assert [seen[name] for name in FORWARDED] == [site.headers["Host"], "http"]


def test_a_reverse_proxy_can(make_server):
    server = make_server()
    sandbox_id, envd = create(server.api)
    start_site(envd)
    server.settings["public_url"] = "https://hutch.test"
    server.restart()
    assert FORWARDED.items() <= headers_seen(by_host(server, sandbox_id), FORWARDED).items()


def test_visitors_cannot_use_up_a_sandboxs_processes(make_server):
    server = make_server(defaults={"processes": 32})
    (crowded, envd), (other, other_envd) = create(server.api), create(server.api)
    start_site(envd)
    start_site(other_envd)
    site = by_host(server, crowded)
    with ExitStack() as visitors:
        for _ in range(8):  # Each takes one to relay it, and one for a thread of the site's.
            upgrade(site, visitors.enter_context(site.socket()))
        assert "too many visitors" in refusal(site.get("/"), 429)
        assert output(envd, "echo served") == "served"
        by_host(server, other).get("/").expect(200)
    wait_for(lambda: site.get("/").status == 200, "room for a visitor")


def test_a_mask_replaces_the_host(victim, make_site):
    site = by_host(victim.server, make_site(network={"maskRequestHost": "app.test:${PORT}"}).id)
    seen = headers_seen(site)
    assert (seen["host"], seen["x-forwarded-host"]) == (f"app.test:{PORT}", site.headers["Host"])


@pytest.mark.parametrize("mask", ["app.test\r\nX-Added: 1", "a b", "a" * 2000, 5])
def test_a_mask_that_is_no_host_is_refused(victim, mask):
    fields = {"templateID": "base", "network": {"maskRequestHost": mask}}
    assert "maskRequestHost" in refusal(victim.api.post("/v2/sandboxes", fields), 400)


def test_a_preview_name_works_under_any_domain_and_in_capitals(victim):
    host = f"{PORT}-{victim.id}.previews.test".upper()
    assert headers_seen(Client(victim.server.url), {"Host": host})["host"] == host


def test_a_name_that_only_resembles_a_preview_is_the_api(victim):
    assert victim.api.get("/v2/sandboxes", headers={"Host": "1-api.hutch.test"}).expect(200)


@pytest.mark.parametrize("port", [0, 65536, -1, "http"])
def test_a_port_that_cannot_be_is_refused(victim, port):
    assert "E2b-Sandbox-Port" in refusal(by_headers(victim.server, victim.id, port).get("/"), 400)


LASTING = {
    "Set-Cookie": "session=1",
    "Cache-Control": "max-age=999",
    "CDN-Cache-Control": "max-age=999",
    "Surrogate-Control": "max-age=999",
    "Clear-Site-Data": '"*"',
    "Service-Worker-Allowed": "/",
    "Strict-Transport-Security": "max-age=999",
}
FIELDS = "".join(f"{name}: {value}\r\n" for name, value in LASTING.items())
PAGE = say(f"HTTP/1.1 200 OK\r\n{FIELDS}Set-Cookie: theme=2\r\n\r\n")


def test_on_its_own_origin_a_site_sets_what_it_likes(victim):
    headers = by_host(victim.server, victim.id).get(PAGE).headers
    assert {name: headers[name] for name in LASTING} == LASTING
    assert headers.get_all("Set-Cookie") == ["session=1", "theme=2"]
    assert "Content-Security-Policy" not in headers


def test_on_the_apis_origin_a_site_sets_nothing_that_lasts(victim):
    headers = by_headers(victim.server, victim.id).get(PAGE).headers
    assert [name for name in LASTING if name in headers] == ["Cache-Control"]
    assert headers.get_all("Cache-Control") == ["no-store"]
    assert headers["Content-Security-Policy"] == "sandbox"


@pytest.mark.parametrize("gap", ["\r", "\n", "\r\n ", "\0"], ids=ascii)
def test_no_line_ending_slips_a_cookie_onto_the_apis_origin(victim, gap):
    page = say(f"HTTP/1.1 200 OK\r\nA: b{gap}Set-Cookie: session=1\r\n\r\n")
    reply = by_headers(victim.server, victim.id).get(page)
    assert reply.status in (200, 502) and "Set-Cookie" not in reply.headers


def test_on_its_own_origin_a_site_decides_who_may_read_it(victim):
    site = by_host(victim.server, victim.id)
    reply = site.request("OPTIONS", "/", headers={"Origin": "http://elsewhere.test"})
    assert reply.expect(200)["line"] == "OPTIONS /"
    assert "Access-Control-Allow-Origin" not in reply.headers


@either_way
def test_traffic_wakes_a_sandbox_that_asked_for_it(victim, make_site, reach):
    box = make_site(**WAKING)
    victim.api.post(box.path + "/pause").expect(204)
    assert reach(victim.server, box.id).post("/echo", body=b"awake").body == b"awake"
    assert victim.api.get(box.path).expect(200)["state"] == "running"


def test_a_stranger_does_not_wake_a_private_sandbox(victim, make_site):
    box = make_site(**WAKING, network=PRIVATE)
    victim.api.post(box.path + "/pause").expect(204)
    site = by_host(victim.server, box.id)
    refusal(site.get("/"), 403)
    assert victim.api.get(box.path).expect(200)["state"] == "paused"
    site.get("/", headers={TRAFFIC_TOKEN: box.traffic_token}).expect(200)


def test_any_other_paused_sandbox_is_not_found_until_it_is_resumed(victim, make_site):
    box = make_site()
    site = by_host(victim.server, box.id)
    victim.api.post(box.path + "/pause").expect(204)
    assert refusal(site.get("/"), 502) == "The sandbox was not found"
    victim.api.post(box.path + "/connect", {"timeout": 60}).expect(201)
    site.get("/").expect(200)


ENDINGS = {
    "kill": lambda api, box: api.delete(box.path),
    "pause": lambda api, box: api.post(box.path + "/pause"),
    "pause to disk": lambda api, box: api.post(box.path + "/pause", {"memory": False}),
}


@pytest.mark.concurrent
@pytest.mark.parametrize("end", ENDINGS.values(), ids=ENDINGS)
def test_open_streams_end_with_the_sandbox(victim, make_site, end):
    box = make_site()
    site = by_host(victim.server, box.id)
    with site.socket() as events, upgrade(site, site.socket()) as upgraded:
        events.sendall(site.head("GET", hold("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n")))
        read_head(events)
        end(victim.api, box).expect(204)
        for connection in (events, upgraded):
            with suppress(ConnectionResetError):
                assert connection.recv(1) == b""
    assert refusal(site.get("/"), 502) == "The sandbox was not found"
