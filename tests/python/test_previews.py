"""What a preview carries between a client and a server in a sandbox. No test may leak anything."""

import http.client
import socket
from functools import partial

import pytest
from helpers import MIB, at_once, peak_memory_mb, refusal
from previews import (
    SWITCHING,
    UPGRADE,
    assert_echoed,
    by_headers,
    by_host,
    hold,
    noise,
    read_exactly,
    read_head,
    say,
    sha256,
    start_site,
    upgrade,
)
from raw import read_reply, read_response
from waiting import wait_for

OK = "HTTP/1.1 200 OK\r\n"
CHUNKED = "Transfer-Encoding: chunked\r\n\r\n"


@pytest.fixture(scope="module", autouse=True)
def running_site(quiet):
    start_site(quiet.envd)


@pytest.fixture(params=[by_host, by_headers])
def site(request, victim):
    return request.param(victim.server, victim.id)


@pytest.fixture
def host_site(victim):
    """For the slower tests, which are run one way only."""
    return by_host(victim.server, victim.id)


def ask(site, connection, method, path, headers=None):
    connection.sendall(site.head(method, path, headers))
    return read_reply(read_response(connection, method))


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE", "OPTIONS", "PROPFIND"])
def test_a_request_arrives_as_it_was_sent(site, method):
    target = "/a%2Fb/../%zz/" + "deep/" * 40 + "?q=a+b%00&&q"
    seen = site.request(method, target, headers={"Cookie": "a=1; b=2"}, body=b"text").expect(200)
    assert seen["line"] == f"{method} {target}"
    assert seen["headers"]["cookie"] == "a=1; b=2"
    assert seen["headers"]["x-forwarded-proto"] == "http"
    assert seen["sha256"] == sha256([b"text"])


@pytest.mark.parametrize("path", ["/health", "/files", "/v2/sandboxes", "/process.Process/List"])
def test_the_apis_paths_belong_to_the_site(site, path):
    assert site.get(path).expect(200)["line"] == f"GET {path}"


BODIES = {
    "a length": OK + "Content-Length: 5\r\n\r\nhello",
    "a length, and more": OK + "Content-Length: 5\r\n\r\nhello" + OK + "Content-Length: 0\r\n\r\n",
    "chunks": OK + CHUNKED + "2;note=x\r\nhe\r\n3\r\nllo\r\n0\r\nTrailing: yes\r\n\r\n",
    "HTTP/1.0": "HTTP/1.0 200 OK\r\n\r\nhello",
    "no reason": "HTTP/1.1 200\r\nContent-Length: 5\r\n\r\nhello",
    "bare line feeds": "HTTP/1.0 200 OK\nContent-Type: text/plain\n\nhello",
    "early hints": "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK + "\r\nhello",
}


@pytest.mark.parametrize("reply", BODIES.values(), ids=BODIES)
def test_a_body_arrives_however_it_is_framed_and_the_connection_lasts(site, reply):
    with site.socket() as connection:
        for _ in range(2):
            answer = ask(site, connection, "GET", say(reply))
            assert (answer.status, answer.body) == (200, b"hello")


BODILESS = {
    "HEAD": ("HEAD", 200, "Content-Length: 5\r\n\r\n"),
    "HEAD of chunks": ("HEAD", 200, CHUNKED),
    "204": ("GET", 204, "\r\n"),
    "304": ("GET", 304, "Content-Length: 5\r\n\r\n"),
}


@pytest.mark.parametrize(("method", "status", "rest"), BODILESS.values(), ids=BODILESS)
def test_a_reply_that_has_no_body_is_not_waited_on(site, method, status, rest):
    with site.socket() as connection:
        reply = ask(site, connection, method, hold(f'HTTP/1.1 {status} X\r\nETag: "1"\r\n{rest}'))
        assert (reply.status, reply.headers["ETag"]) == (status, '"1"')
        assert ask(site, connection, "GET", "/again").expect(200)["line"] == "GET /again"


def test_head_tells_the_length(site):
    reply = site.request("HEAD", say(OK + "Content-Length: 5000000000\r\n\r\n"))
    assert reply.headers["Content-Length"] == "5000000000"


@pytest.mark.parametrize("status", [302, 404, 502])
def test_the_sites_status_is_passed_on(site, status):
    reply = site.get(say(f"HTTP/1.1 {status} X\r\nLocation: /there\r\n\r\nits own words"))
    assert (reply.status, reply.body) == (status, b"its own words")
    assert reply.headers["Location"] == "/there"


@pytest.mark.parametrize("rest", ["Content-Length: 9\r\n\r\nhalf", CHUNKED + "4\r\nhalf\r\n"])
def test_a_body_that_is_cut_short_does_not_look_whole(site, rest):
    with pytest.raises(http.client.IncompleteRead):
        site.get(say(OK + rest))


def test_an_http_1_0_client_gets_no_chunks(site):
    with site.socket() as connection:
        head = site.head("GET", say(BODIES["chunks"]))
        connection.sendall(head.replace(b" HTTP/1.1\r\n", b" HTTP/1.0\r\n"))
        assert "chunked" not in read_head(connection)
        assert read_exactly(connection, 100) == b"hello"


def test_requests_sent_together_are_answered_in_order(site):
    with site.socket() as connection:
        first = site.head("POST", "/first", {"Content-Length": "4"}) + b"body"
        connection.sendall(first + site.head("GET", "/second", {"Connection": "close"}))
        replies = read_exactly(connection, MIB)
    assert 0 < replies.index(b"POST /first") < replies.index(b"GET /second")


def test_a_client_that_expects_an_invitation_gets_one(site):
    with site.socket() as connection:
        headers = {"Expect": "100-continue", "Content-Length": "4"}
        connection.sendall(site.head("POST", "/", headers))
        assert read_head(connection).startswith("HTTP/1.1 100 ")
        connection.sendall(b"body")
        assert read_reply(read_response(connection)).expect(200)["sha256"] == sha256([b"body"])


def test_a_site_may_answer_before_it_has_read_the_body(site):
    reply = site.post(say("HTTP/1.1 413 X\r\nContent-Length: 2\r\n\r\nno"), body=bytes(16 * MIB))
    assert (reply.status, reply.body) == (413, b"no")


def test_both_bodies_stream_at_once(site):
    with site.socket() as connection:
        connection.sendall(site.head("POST", "/echo", {"Transfer-Encoding": "chunked"}))
        with read_response(connection) as response:
            for word in (b"one", b"two", b"six"):
                connection.sendall(b"3\r\n%s\r\n" % word)
                assert response.read(3) == word
            connection.sendall(b"0\r\n\r\n")
            assert response.read() == b""


@pytest.mark.concurrent
def test_large_bodies_pass_in_flat_memory(victim, host_site):
    size = 128
    before = peak_memory_mb(victim.server.pid)
    with host_site.socket() as connection:
        connection.sendall(host_site.head("POST", "/echo", {"Content-Length": str(size * MIB)}))
        with read_response(connection) as response:
            assert_echoed(connection.sendall, response.read, size)
    assert host_site.post("/", body=noise(size)).expect(200)["sha256"] == sha256(noise(size))
    assert peak_memory_mb(victim.server.pid) - before < size / 4


def test_a_client_that_does_not_read_holds_the_site_back(host_site):
    with host_site.socket() as connection, pytest.raises(TimeoutError):
        connection.sendall(host_site.head("POST", "/echo", {"Content-Length": str(256 * MIB)}))
        connection.settimeout(0.5)
        for piece in noise(256):
            connection.sendall(piece)


def test_each_server_sent_event_arrives_before_the_next_is_sent(site):
    with site.open("GET", "/events?3") as events:
        assert events.headers["Content-Type"] == "text/event-stream"
        for n in range(3):
            site.get("/next").expect(200)
            assert events.read(9) == b"data: %d\n\n" % n
        assert events.read() == b""


@pytest.mark.concurrent
def test_an_upgraded_connection_carries_any_bytes_both_ways(site):
    with upgrade(site, site.socket()) as connection:
        assert_echoed(connection.sendall, partial(read_exactly, connection), 16)


def test_bytes_right_behind_either_handshake_are_kept(site):
    with site.socket() as connection:
        connection.sendall(site.head("GET", hold(SWITCHING + "theirs "), UPGRADE) + b"ours")
        read_head(connection)
        assert read_exactly(connection, 11) == b"theirs ours"


def test_an_upgraded_connection_ends_when_the_site_hangs_up(site):
    with site.socket() as connection:
        connection.sendall(site.head("GET", say(SWITCHING + "goodbye"), UPGRADE))
        read_head(connection)
        assert read_exactly(connection, 100) == b"goodbye"


@pytest.mark.parametrize("body", [b"", b"text"])
def test_an_upgrade_that_the_site_ignores_is_an_ordinary_request(site, body):
    offer = {"Connection": "Upgrade", "Upgrade": "h2c", "Content-Length": str(len(body))}
    with site.socket() as connection:
        for _ in range(2):
            connection.sendall(site.head("POST", "/", offer) + body)
            assert read_reply(read_response(connection)).expect(200)["sha256"] == sha256([body])


WAITS = {
    "for the head": ("", None),
    "for the body": (OK + CHUNKED, None),
    "upgraded": (SWITCHING, UPGRADE),
}


@pytest.mark.parametrize(("reply", "headers"), WAITS.values(), ids=WAITS)
def test_the_site_learns_that_its_client_has_gone(site, reply, headers):
    wait_for(lambda: site.get("/held").json() == 0, "earlier connections to end")
    with site.socket() as connection:
        connection.sendall(site.head("GET", hold(reply), headers))
        wait_for(lambda: site.get("/held").json() == 1, "the request to arrive")
    wait_for(lambda: site.get("/held").json() == 0, "the site's connection to end")


@pytest.mark.parametrize(("address", "port"), [("::1", 8001), ("0.0.0.0", 8002), ("::", 8003)])
def test_a_site_may_listen_on_any_local_address(victim, address, port):
    start_site(victim.envd, address, port)
    assert by_host(victim.server, victim.id, port).get("/").expect(200)["line"] == "GET /"


@pytest.mark.parametrize("reach", [by_host, by_headers])
def test_a_closed_port_is_502_even_if_the_host_listens_on_it(victim, reach):
    with socket.create_server(("127.0.0.1", 0)) as outside:
        port = outside.getsockname()[1]
        assert reach(victim.server, victim.id, port).get("/").expect(502) == {
            "sandboxId": victim.id,
            "message": "The sandbox is running but port is not open",
            "port": port,
            "code": 502,
        }


NOT_HTTP = {
    "silence": "",
    "another protocol": "SSH-2.0-OpenSSH_9.2\r\n",
    "half a head": OK + "Content-Le",
    "two lengths": OK + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    "a NUL in a header": OK + "A: b\0Set-Cookie\0c=1\r\n\r\n",
    "too many headers": OK + "A: b\r\n" * 1000 + "\r\n",
    "a status below 100": "HTTP/1.1 099 X\r\n\r\n",
    "an upgrade unasked": SWITCHING,
}


@pytest.mark.parametrize("reply", NOT_HTTP.values(), ids=NOT_HTTP)
def test_a_server_that_does_not_speak_http_is_502(site, reply):
    assert "did not answer in HTTP" in refusal(site.get(say(reply)), 502)


@pytest.mark.concurrent
def test_many_visitors_each_get_their_own_reply(site):
    bodies = [b"%d " % n * 20000 for n in range(24)]
    replies = at_once([partial(site.post, "/echo", body=body) for body in bodies])
    assert [reply.body for reply in replies] == bodies
