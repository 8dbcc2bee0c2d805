"""sandbox_fetch_url."""

from types import SimpleNamespace

import pytest
from helpers import log_of
from skill_fixtures import new_agent
from stand_ins import World

PAGE = """<!doctype html><title>Caf&eacute;</title><script>track()</script><nav>Home</nav>
<main><h2>Menu</h2><ul><li><a href="tea">Tea</a><li>Crème</ul></main>"""


def answering(body=b"", status=200, **headers):
    fields = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda exchange: exchange.reply(body, status, fields)


@pytest.fixture(scope="module")
def web():
    with World() as world, world.hutch() as server:
        yield SimpleNamespace(
            server=server,
            site=world.site("site.test"),
            other=world.site("other.test"),
            private=world.site("private.test", address="10.9.0.7"),
        )


@pytest.fixture
def agent(web):
    with new_agent(web.server) as made:
        yield made


def test_a_page_comes_as_readable_text_with_links_from_where_it_ended_up(web, agent):
    web.site.pages["/old"] = answering(status=301, Location="https://other.test/menu/")
    web.other.pages["/menu/"] = answering(PAGE.encode(), Content_Type="text/html")
    result = agent.ok("sandbox_fetch_url", url="http://site.test/old")
    assert (result["url"], result["status"]) == ("https://other.test/menu/", 200)
    assert result["content"] == "# Café\n\n## Menu\n\n- [Tea](https://other.test/menu/tea)\n- Crème"


def test_other_text_comes_as_it_is(web, agent):
    web.site.pages["/data"] = answering(b'{"a":  "<b>"}', Content_Type="application/json")
    assert agent.ok("sandbox_fetch_url", url="https://site.test/data")["content"] == '{"a":  "<b>"}'


def test_the_charset_of_the_reply_is_followed(web, agent):
    for kind, charset in [("plain", "windows-1251"), ("html", '"KOI8-R"'), ("plain", "utf-16")]:
        body = "привет мир".encode(charset.strip('"'))
        web.site.pages["/ru"] = answering(body, Content_Type=f"text/{kind}; charset={charset}")
        assert agent.ok("sandbox_fetch_url", url="https://site.test/ru")["content"] == "привет мир"


def test_a_long_page_is_cut_and_saved_in_the_sandbox(web, agent):
    web.site.pages["/long"] = b"123456789\n" * 600_000
    result = agent.ok("sandbox_fetch_url", url="http://site.test/long")
    assert result["truncated"]
    assert len(result["content"]) < 51_000
    assert agent.sh(f"uniq -c {result['contentFile']}") == "500000 123456789"


def test_a_failure_says_what_happened(web, agent):
    web.site.pages["/missing"] = answering(b"No such thing", 404)
    web.site.pages["/image"] = b"\x89PNG\0\0"
    web.site.pages["/loop"] = answering(status=302, Location="/loop")
    missing = agent.call("sandbox_fetch_url", url="http://site.test/missing")
    assert (missing["success"], missing["status"]) == (False, 404)
    assert missing["content"] == "No such thing"
    for url, words in {
        "http://site.test/image": "not text",
        "http://site.test/loop": "redirects more than",
        "http://nowhere.test/": "does not resolve",
        "ftp://site.test/": "only http and https",
        "site.test": "is not a URL",
    }.items():
        assert words in agent.call("sandbox_fetch_url", url=url)["error"]


def test_the_sandboxs_policy_binds_each_hop(web, agent):
    web.site.pages["/away"] = answering(status=302, Location="http://other.test/")
    limited, before = agent.with_query(net="site.test"), web.other.connections
    assert limited.ok("sandbox_fetch_url", url="https://site.test/")["content"] == "hello"
    for url in "http://other.test/", f"http://{web.other.address}/", "http://site.test/away":
        assert "policy" in limited.refused("sandbox_fetch_url", "refused", url=url)
    assert web.other.connections == before
    assert "refused a fetch" in str(log_of(agent.client, limited.sandbox()["sandboxId"]))

    closed = agent.with_query(key="closed", net="none")
    assert "policy" in closed.refused("sandbox_fetch_url", "refused", url="https://site.test/")


def test_a_private_address_is_refused_by_name_and_by_redirect(web, agent):
    web.site.pages["/inward"] = answering(status=302, Location=f"http://{web.private.address}/")
    for url in "http://private.test/", "http://site.test/inward":
        agent.refused("sandbox_fetch_url", "refused", url=url)
    assert web.private.connections == 0


def test_a_fetch_from_localhost_points_to_the_tools_that_reach_the_sandbox(web, agent):
    url = f"http://127.0.0.1:{web.server.api.address[1]}/health"
    assert "sandbox_run" in agent.refused("sandbox_fetch_url", "refused", url=url)
