"""Skills from a registry."""

from types import SimpleNamespace

import pytest
from helpers import refused_start
from skill_fixtures import add_skill, capsule, member, new_agent
from stand_ins import World

INVOCATION = "dGhlIG93bmVyJ3M+/w=="
OWNERS = {"X-Skills-Invocation": INVOCATION}
PUBLIC_ROW = {"cid": "QmPublic", "name": "greet", "description": "Says hello"}
PRIVATE_ROW = {"cid": "QmPrivate", "name": "diary", "description": "Is private"}


def is_owner(exchange):
    return exchange.headers["Authorization"] == f"Bearer {INVOCATION}"


def list_capsules(exchange):
    rows = [PUBLIC_ROW | {"license": None}, {"cid": 7}, *[PRIVATE_ROW] * is_owner(exchange)]
    exchange.reply({"capsules": rows, "pagination": {"hasMore": is_owner(exchange)}})


def get_private(exchange):
    if is_owner(exchange):
        exchange.reply(capsule("diary"))
    else:
        exchange.reply(status=404)


@pytest.fixture(scope="module")
def setting():
    with World() as world:
        skills = {"registry": "https://skills.test/ignored/path", "network": "devnet"}
        with world.hutch(skills=skills) as server:
            yield SimpleNamespace(world=world, server=server, site=world.site("skills.test"))


@pytest.fixture
def registry(setting):
    setting.site.requests.clear()
    setting.site.pages = {
        "/capsules": list_capsules,
        "/capsules/search": lambda exchange: exchange.reply({"capsules": [PUBLIC_ROW]}),
        "/capsules/QmPublic": capsule(),
        "/capsules/QmPrivate": get_private,
    }
    return setting.site


@pytest.fixture
def agent(setting):
    with new_agent(setting.server) as made:
        yield made


def test_a_skill_is_fetched_once_for_each_sandbox(agent, registry):
    sending = agent.with_headers(OWNERS | {"x-us-token": "not for the registry"})
    assert sending.sh("/workspace/skills/QmPublic/run.sh", cid="QmPublic") == "hello"
    assert agent.ok("load_skill", cid="QmPublic")["name"] == "greet"
    (request,) = registry.requests
    assert request.path == "/capsules/QmPublic"
    assert request.headers["Authorization"] == f"Bearer {INVOCATION}"
    assert (request.headers["X-Auth-Type"], request.headers["X-IXO-Network"]) == ("ucan", "devnet")
    assert "not for the registry" not in str(request.headers)
    assert agent.client.headers["X-API-Key"] not in str(request.headers)


def test_a_private_skill_reaches_nobody_else_once_its_owner_has_loaded_it(setting, agent, registry):
    agent.with_headers(OWNERS).ok("load_skill", cid="QmPrivate")
    with new_agent(setting.server) as stranger:
        forger = stranger.with_headers({"X-Skills-Invocation": "another"})
        for other in forger, agent.with_query(key="another sandbox"):
            other.refused("load_skill", "not_found", cid="QmPrivate")
    assert [request.headers["Authorization"] for request in registry.requests] == [
        f"Bearer {INVOCATION}",
        "Bearer another",
        None,
    ]


def test_the_invocation_does_not_follow_a_redirect_elsewhere(setting, agent, registry):
    storage = setting.world.site("storage.test")
    storage.pages["/moved"] = capsule()
    moved = {"Location": "https://storage.test/moved"}
    registry.pages["/capsules/QmMoved"] = lambda exchange: exchange.reply(b"", 302, moved)
    agent.with_headers(OWNERS).ok("load_skill", cid="QmMoved")
    assert storage.requests[0].headers["Authorization"] is None


def test_a_sandbox_with_no_network_still_gets_skills(agent, registry):
    assert (
        agent.with_query(net="none").sh("/workspace/skills/greet/run.sh", cid="QmPublic") == "hello"
    )


def test_the_list_has_the_tenants_own_and_what_the_registry_shows_the_caller(agent, registry):
    own = {"cid": add_skill(agent, capsule("mine")), "name": "mine", "description": "Says hello"}
    assert agent.ok("list_skills") == {"success": True, "skills": [own, PUBLIC_ROW]}
    owners = agent.with_headers(OWNERS).ok("list_skills")
    assert (owners["skills"], owners["truncated"]) == ([own, PUBLIC_ROW, PRIVATE_ROW], True)
    assert agent.ok("list_skills", query="a&b c")["skills"] == [PUBLIC_ROW]
    assert registry.requests[-1].path == "/capsules/search?limit=50&q=a%26b%20c"


def test_a_failing_registry_leaves_the_tenants_own_listed(agent, registry):
    cid = add_skill(agent, capsule("mine"))
    for page, words in [
        (lambda exchange: exchange.reply(status=502), "answered 502"),
        (b"<html>", "not a list of capsules"),
    ]:
        registry.pages["/capsules"] = page
        listed = agent.call("list_skills")
        assert [skill["cid"] for skill in listed["skills"]] == [cid]
        assert words in listed["warning"]


def test_what_the_registry_sends_is_checked(agent, registry):
    for page, code, words in [
        (capsule("greet", member("greet/../../data/planted")), "invalid", "leads out"),
        (b"<html>", "invalid", "not a .tar.gz"),
        (lambda exchange: exchange.reply(status=401), "refused", "X-Skills-Invocation"),
    ]:
        registry.pages["/capsules/QmBad"] = page
        assert words in agent.refused("load_skill", code, cid="QmBad")
    assert agent.sh("ls /workspace/data") == "output"


def test_a_registry_that_is_no_url_stops_the_server(make_server):
    server = make_server(start=False, skills={"registry": "skills.test"})
    assert "skills.registry must be an http or https URL" in refused_start(server)
