"""What /v1/profiles says is so: a feature works, or is refused with the reason."""

import uuid

import pytest
from e2b import InvalidArgumentException, Template
from helpers import refusal, sh
from skill_fixtures import add_skill, capsule


def on_a_sandbox(method, route, body=None):
    def ask(world):
        return world.api.request(method, f"/sandboxes/{world.create().sandbox_id}/{route}", body)

    return ask


def fork(world):
    reply = on_a_sandbox("POST", "fork", {})(world)
    for copy in reply.json() if reply.status == 201 else []:
        world.api.delete(f"/sandboxes/{copy['sandbox']['sandboxID']}").expect(204)
    return reply


def use_a_template(world):
    name = f"built-{uuid.uuid4().hex[:12]}"
    Template.build(Template().from_base_image(), name, **world.options)
    return world.try_create(templateID=name)


def mount_a_volume(world):
    name = f"volume-{uuid.uuid4().hex[:12]}"
    world.api.post("/volumes", {"name": name}).expect(201)
    return world.try_create(volumeMounts=[{"name": name, "path": "/data"}])


def mount_a_folder(world):
    mounts = [{"source": str(world.make_folder())}]
    return world.try_create(world.server.operator, hostMounts=mounts)


RULES = {"api.example.com": [{"transform": {"headers": {"X-Token": "value"}}}]}
REQUESTS = [
    ("pause", on_a_sandbox("POST", "pause", {"memory": True})),
    ("stop", on_a_sandbox("POST", "pause", {"memory": False})),
    ("fork", fork),
    ("fork", on_a_sandbox("POST", "snapshots", {})),
    ("templates", use_a_template),
    ("volumes", mount_a_volume),
    ("folders", mount_a_folder),
    ("network_policy", lambda world: world.try_create(network={"denyOut": ["192.0.2.1"]})),
    ("network_policy", on_a_sandbox("PUT", "network", {"allow_internet_access": False})),
    ("secrets", lambda world: world.try_create(network={"rules": RULES})),
    ("limits", lambda world: world.try_create(metadata={"hutch.memory_mb": "256"})),
    ("metrics", on_a_sandbox("GET", "metrics")),
]


def test_the_listing_describes_it_and_names_no_feature_that_is_untested(world):
    assert world.listing["label"] and world.listing["description"]
    assert {*world.listing["supports"]} == {*dict(REQUESTS), "skills", "users"}


@pytest.mark.parametrize(("feature", "ask"), REQUESTS, ids=[name for name, _ in REQUESTS])
def test_a_request_is_met_or_refused_as_listed(world, feature, ask):
    reply = ask(world)
    if world.supports(feature):
        assert reply.status in (200, 201, 204), reply
    else:
        assert f"the profile {world.profile} cannot " in refusal(reply, 400)


def test_skills_load_or_are_refused_as_listed(world):
    agent = world.agent()
    cid = add_skill(agent, capsule())
    if world.supports("skills"):
        assert agent.sh("/workspace/skills/greet/run.sh", cid=cid) == "hello"
    else:
        assert "cannot hold skills" in agent.refused("load_skill", "invalid", cid=cid)


def test_another_user_is_taken_or_refused_as_listed(world, sandbox, directory):
    def write():
        return sandbox.files.write(f"{directory}/file", "text", user="root")

    if world.supports("users"):
        assert sh(sandbox, "id -u", user="root") == "0"
        assert sandbox.files.get_info(write().path).owner == "root"
        return
    for act in (lambda: sh(sandbox, "id -u", user="root"), write):
        with pytest.raises(InvalidArgumentException, match="cannot run commands as another user"):
            act()
