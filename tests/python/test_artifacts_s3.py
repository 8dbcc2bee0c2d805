"""Artifacts and skills, kept in SeaweedFS."""

import hashlib
from types import SimpleNamespace

import pytest
from backup_fixtures import back_up, restored
from helpers import at_once, log_of, refused_start, state_of
from mcp_calls import Agent
from seaweed import ACCESS_KEY, SECRET_KEY, Seaweed
from skill_fixtures import add_skill, capsule, new_agent
from stand_ins import World
from waiting import wait_for
from workspace_fixtures import upload


@pytest.fixture(scope="module")
def setting():
    with World() as world:
        store = Seaweed(world)
        artifacts = {"s3": store.settings | {"prefix": "/hutch/"}, "history_s": 1}
        with world.hutch(artifacts=artifacts, mcp={"idle_s": 1}) as server:
            yield SimpleNamespace(world=world, store=store, server=server)


@pytest.fixture
def store(setting):
    return setting.store


@pytest.fixture
def agent(setting, store):
    """Its sandbox is removed after a second of idleness."""
    with new_agent(setting.server, persistent="false") as made:
        yield made
        store.bring_up()
    wait_for(lambda: not store.names(), "the bucket to be emptied")


def wait_for_removal(agent):
    wait_for(lambda: not agent.client.get("/v2/sandboxes").expect(200), "the sandbox to be removed")


def test_files_go_to_the_bucket_and_come_back_to_a_new_sandbox(setting, agent, store):
    sums = agent.sh("printf note >a; : >empty; head -c 5000000 /dev/urandom >big; sha256sum a big")
    objects = store.contents()
    assert all(name.startswith("hutch/") and name.count("/") == 1 for name in objects)
    assert {hashlib.sha256(data).hexdigest() for data in objects.values()} >= {*sums.split()[::2]}
    assert list((setting.server.state / "data/blobs").iterdir()) == []

    wait_for_removal(agent)
    assert agent.sh("test -f empty && sha256sum a big") == sums
    link = agent.ok("artifact_get_presigned_url", path="/a")["url"]
    assert agent.client.with_key(None).get(link.removeprefix(setting.server.url)).body == b"note"


def test_an_object_is_collected_once_nothing_refers_to_it(agent, store):
    agent.sh("printf old >replaced; printf gone >deleted; printf same | tee one two")
    agent.sh("printf new >replaced; rm deleted one")
    wait_for(lambda: sorted(store.contents().values()) == [b"new", b"same"], "old ones to go")


def test_a_skill_is_kept_there_too(agent, store):
    cid = add_skill(agent, capsule())
    assert len(store.names()) == 1
    assert agent.sh("/workspace/skills/greet/run.sh", cid=cid) == "hello"


@pytest.mark.concurrent
def test_many_sandboxes_store_at_once(agent, store):
    agents = [agent.with_query(key=f"key-{n}") for n in range(4)]
    code = "for n in 1 2 3 4 5; do head -c 99 /dev/urandom >$n; done"
    at_once([lambda each=each: each.sh(code) for each in agents])
    assert len(set(store.contents().values())) == 20


def test_a_store_that_is_down_is_reported_and_the_sandbox_kept(agent, store):
    store.take_down()
    result = agent.call("sandbox_run", code="printf precious >a")
    assert result["success"]
    assert "not yet stored" in result["warning"]
    assert "the S3 store cannot be reached" in result["warning"]
    (box,) = [each["sandboxID"] for each in agent.client.get("/v2/sandboxes").expect(200)]
    wait_for(lambda: "kept, since" in str(log_of(agent.client, box)), "the sandbox to be spared")
    assert state_of(agent.client, box) == "running"

    store.bring_up()
    wait_for_removal(agent)
    store.take_down()
    assert "will try again" in agent.refused("sandbox_run", "unavailable", code="true")
    store.bring_up()
    assert agent.sh("cat a") == "precious"


def test_a_refusal_is_reported_with_no_credential(setting, store):
    wrong = store.settings | {"secret_key": SECRET_KEY[::-1]}
    with setting.world.hutch(artifacts={"s3": wrong}) as server:
        warning = Agent(server.api).call("sandbox_run", code="printf note >a")["warning"]
        assert "403 SignatureDoesNotMatch" in warning
        for credential in ACCESS_KEY, wrong["secret_key"]:
            assert credential not in warning + server.log()


def test_a_passing_failure_is_tried_again_on_the_same_connection(setting, store):
    site, statuses = setting.world.site("busy.test"), [503, 500, 200]
    site.pages = SimpleNamespace(get=lambda _: lambda each: each.reply(status=statuses.pop(0)))
    busy = store.settings | {"endpoint": "http://busy.test"}
    with setting.world.hutch(artifacts={"s3": busy}) as server:
        Agent(server.api).sh("printf note >a")
    assert [request.body for request in site.requests] == [b"note"] * 3
    assert site.connections == 1


def test_settings_that_cannot_work_stop_the_server(make_server):
    sound = {"endpoint": "http://s3.test", "bucket": "b", "access_key": "a", "secret_key": "s"}
    server = make_server(start=False)
    for name, value in {"endpoint": "s3.test", "bucket": "a/b", "secret_key": ""}.items():
        server.settings["artifacts"] = {"s3": sound | {name: value}}
        assert name.replace("_", " ") in refused_start(server)


def test_a_restored_server_has_its_own_copy_of_what_is_in_the_bucket(setting, agent, store):
    upload(agent, "/workspace/data/note", b"from the bucket").expect(200)
    before = store.contents()
    copy = setting.world.hutch(artifacts=setting.server.settings["artifacts"])
    try:
        restored(copy, back_up(setting.server))
        twin = Agent(copy.api.with_key(agent.client.headers["X-API-Key"])).with_query(**agent.query)
        assert twin.sh("cat note") == "from the bucket"
        for tenant in copy.operator.get("/v1/tenants").expect(200):
            if tenant["name"] != "default":
                copy.operator.delete(f"/v1/tenants/{tenant['name']}").expect(204)
        assert not list(copy.state.glob("data/blobs/*"))
        assert store.contents() == before
    finally:
        copy.close()
