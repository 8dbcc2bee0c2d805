"""Keys' kinds, what they hold, and the profiles and templates that they are limited to."""

import json
import pwd
import uuid

import pytest
from conformance.world import World
from e2b import Sandbox, SandboxException, Template
from helpers import (
    create,
    fork,
    listed_ids,
    new_key,
    output,
    reasons_for_ending,
    refusal,
    sdk_options,
    sh,
    snapshot,
    try_create,
)
from images import entry, tar
from js_fixtures import Conversation
from mcp_calls import Agent
from rights_fixtures import HOUR, grants_of, id_of
from server import Server
from volume_fixtures import RawVolume
from waiting import wait_for

pytest_plugins = ["cli_fixtures", "rights_fixtures", "volume_fixtures"]

EVERYTHING = {"kind": "user", "holds": ["spawn", "manage"], "profiles": None, "templates": None}
LIMITED = {"kind": "agent", "holds": ["spawn"], "profiles": ["native"], "templates": ["base", "b"]}


def build(team, api, name, source="base"):
    Template.build(Template().from_template(source), name, **team.options(api))


def test_a_key_holds_everything_unless_it_is_told_otherwise(server, team):
    for api, rights in (team.owner, EVERYTHING), (team.key(**LIMITED), LIMITED):
        own = api.get("/v1/whoami").expect(200)
        assert own.items() >= {**rights, "tenant": team.name, "operator": False}.items()
        assert own in server.operator.get("/v1/keys").expect(200)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"kind": "system"}, "user, agent or service"),
        ({"holds": ["read"]}, "spawn and manage"),
        ({"holds": "spawn"}, "holds"),
        ({"hold": []}, "hold"),
        ({"profiles": []}, "leave it out"),
        ({"templates": ["a,b"]}, "letters"),
        ({"templates": ["a" * 200] * 6}, "bytes"),
    ],
)
def test_rights_that_make_no_sense_are_refused(server, fields, words):
    assert words in refusal(server.operator.post("/v1/keys", {"name": "bad", **fields}), 400)


def test_the_command_line_makes_such_keys_and_shows_them(server, team, hutch):
    def make(*words):
        operator = server.env(server.operator_key)
        key = hutch("key", "create", "k", "--tenant", team.name, *words, env=operator)
        return server.env(key.strip())

    agent = make("--kind=agent", "--holds=spawn", "--profile=native", "--template=base,b")
    assert json.loads(hutch("whoami", "--json", env=agent))[0].items() >= LIMITED.items()
    assert hutch("whoami", env=agent).split()[14:18] == ["agent", "spawn", "native", "base,b"]
    assert hutch("run", "-n", "echo", "mine", env=agent) == "mine\n"

    reader, (box, _) = make("--holds", "none"), create(team.owner)
    assert box in hutch("ls", env=reader)
    assert "created" in hutch("logs", box, env=reader)
    assert "read-only" in hutch.fails("rm", box, env=reader)
    assert "not use it" in hutch.fails("exec", box, "true", env=reader)


def test_a_key_that_only_spawns_has_its_own_sandboxes_and_forks(team):
    agent, other = team.key(holds=["spawn"]), team.key(holds=["spawn"])
    mine = Sandbox.create(**team.options(agent))
    mine.pause()
    assert sh(Sandbox.connect(mine.sandbox_id, **team.options(agent)), "echo back") == "back"
    with pytest.raises(SandboxException, match=r"403.*another key made"):
        Sandbox.connect(mine.sandbox_id, **team.options(other))

    ((own, _),) = fork(agent, mine.sandbox_id)
    ((owners, _),) = fork(team.owner, mine.sandbox_id)
    agent.delete(f"/sandboxes/{own}").expect(204)
    agent.delete(f"/sandboxes/{owners}").expect(403)


def test_a_key_that_only_manages_makes_no_sandbox_by_mcp(team):
    manager = Agent(team.key(holds=["manage"]))
    assert "spawn" in manager.refused("sandbox_run", "refused", code="true")
    assert listed_ids(team.owner) == []
    Agent(team.owner).sh("echo kept >note")
    assert manager.sh("cat note") == "kept"


def test_a_read_only_key_is_handed_no_token(team):
    made, volume = try_create(team.owner).expect(201), RawVolume(team.owner)
    secret = team.owner.post("/secrets", {"name": "s", "value": "v"}).expect(201)
    box, reader = made["sandboxID"], team.key(holds=[])
    paths = [f"/sandboxes/{box}", f"/sandboxes/{box}/logs", "/v2/sandboxes", "/volumes", volume.url]
    paths += ["/secrets", f"/secrets/{secret['secretID']}"]
    seen = json.dumps([reader.get(path).expect(200) for path in paths])
    tokens = (
        made["envdAccessToken"],
        made["trafficAccessToken"],
        volume.token,
        secret["placeholder"],
    )
    assert [token for token in tokens if token in seen] == []
    assert Sandbox.get_info(box, **team.options(reader)).sandbox_id == box

    spawner = team.key(holds=["spawn"])
    assert "envdAccessToken" not in spawner.get(f"/sandboxes/{box}").expect(200)
    assert "token" not in spawner.get(volume.url).expect(200)


def test_only_a_key_that_controls_a_sandbox_reads_the_headers_in_its_rules(team):
    rules = {"api.test": [{"transform": {"headers": {"Authorization": "Bearer literal"}}}]}
    maker = team.key(holds=["spawn"])
    box, _ = create(maker, network={"allowOut": ["api.test"], "rules": rules})
    for api in maker, team.owner:
        assert "Bearer literal" in json.dumps(api.get(f"/sandboxes/{box}").expect(200))
    for api in team.key(holds=[]), team.key(holds=["spawn"]):
        network = api.get(f"/sandboxes/{box}").expect(200)["network"]
        assert (network["allowOut"], "rules" in network) == (["api.test"], False)


def test_an_idempotency_key_does_not_hand_one_key_anothers_sandbox(team):
    once = {"Idempotency-Key": "once"}
    first = try_create(team.owner.with_headers(once)).expect(201)
    assert try_create(team.key().with_headers(once)).expect(201) == first
    try_create(team.key(holds=["spawn"]).with_headers(once)).expect(409)


def test_only_manage_answers_another_keys_call(team):
    asked = {"code": "return (await tools.ask({})).data", "tools": [{"name": "ask"}]}
    with Conversation(team.key(holds=["spawn"]), "execute", **asked) as talk:
        call = talk.read("call")
        team.key(holds=["spawn"]).post(f"/v1/calls/{call['id']}", {"result": 1}).expect(403)
        talk.answer(call, result=2)
        assert talk.finish()["result"] == 2


def test_templates_limit_every_way_to_a_sandbox(team):
    build(team, team.owner, "listed")
    build(team, team.owner, "derived", "listed")
    limited = team.key(templates=["listed"])
    barred, _ = create(team.owner)
    barred_snapshot = snapshot(team.owner, barred, name="theirs")
    twice_removed = snapshot(team.owner, create(team.owner, templateID=barred_snapshot)[0])
    for reference in "base", "code-interpreter-v1", "derived", barred_snapshot, twice_removed:
        assert "templates are listed" in refusal(try_create(limited, templateID=reference), 403)
        Agent(limited).refused("sandbox_create", "refused", template=reference)
    Agent(limited).refused("sandbox_run", "refused", code="true")
    for action in "connect", "fork", "snapshots", "pause":
        limited.post(f"/sandboxes/{barred}/{action}", {}).expect(403)
    limited.delete(f"/templates/{barred_snapshot}").expect(403)

    box, _ = create(limited, templateID="listed:default")
    limited.post(f"/sandboxes/{box}/snapshots", {"name": "theirs"}).expect(403)
    for _ in range(2):
        box, envd = create(limited, templateID=snapshot(limited, box))
    assert output(envd, "echo allowed") == "allowed"
    fork(limited, box)


def test_a_limited_key_cannot_build_its_way_to_another_template(team):
    build(team, team.owner, "listed")
    build(team, team.owner, "barred")
    limited = team.key(templates=["listed", "new"])
    build(team, limited, "new", "listed")

    limited.post("/v3/templates", {"name": "barred"}).expect(403)
    limited.post("/templates/tags", {"target": "barred", "tags": ["x"]}).expect(403)
    limited.delete("/templates/barred").expect(403)
    limited.post("/v1/templates/base/build").expect(403)
    made = limited.post("/v3/templates", {"name": "listed"}).expect(202)
    start = f"/v2/templates/{made['templateID']}/builds/{made['buildID']}"
    for recipe in {}, {"fromTemplate": "barred"}, {"fromArchive": {}}:
        limited.post(start, recipe).expect(403)
    team.key(profiles=["docker"]).post(start, {"fromTemplate": "listed"}).expect(403)


def test_one_templates_files_do_not_reach_another_by_their_hash(team):
    build(team, team.owner, "source")
    step = {"type": "COPY", "args": ["note", "/opt/note"], "filesHash": "same"}

    def copy_in(api, name):
        made = api.post("/v3/templates", {"name": name}).expect(202)
        offer = api.get(f"/templates/{name}/files/same").expect(201)
        assert not offer["present"]
        link = offer["url"].removeprefix(team.server.url)
        assert api.request("PUT", link, body=tar(entry("note", name))).status == 200
        path = f"/templates/{name}/builds/{made['buildID']}"
        api.post(f"/v2{path}", {"fromTemplate": "source", "steps": [step]}).expect(202)
        wait_for(lambda: api.get(f"{path}/status").expect(200)["status"] != "building", "its end")
        return output(create(api, templateID=name)[1], "cat /opt/note")

    assert copy_in(team.key(templates=["source", "mine"]), "mine") == "mine"
    assert copy_in(team.owner, "prod") == "prod"


def test_nothing_can_take_the_place_of_a_pinned_build(team):
    api = team.owner
    build(team, api, "dev")
    pin = api.get("/templates/dev/tags").expect(200)[0]["buildID"]
    box, _ = create(api)
    replies = [api.post("/templates/tags", {"target": "dev", "tags": [pin]})]
    api.delete("/templates/dev").expect(204)
    replies.append(api.post("/v3/templates", {"name": f"dev:{pin}"}))
    replies.append(api.post(f"/sandboxes/{box}/snapshots", {"name": f"dev:{pin}"}))
    assert all("build's id" in refusal(reply, 400) for reply in replies)


def test_profiles_limit_every_way_to_a_sandbox(team):
    create(team.key(profiles=["native"]))
    limited, (box, _) = team.key(profiles=["docker"]), create(team.owner)
    assert limited.get("/v1/profiles").expect(200) == []
    for reference in "base", snapshot(team.owner, box):
        assert "profiles are docker" in refusal(try_create(limited, templateID=reference), 403)
    limited.post(f"/sandboxes/{box}/connect", {}).expect(403)
    Agent(limited).refused("sandbox_run", "refused", code="true")


@pytest.fixture(scope="module")
def host_server():
    with Server(local={"enabled": True, "user": "nobody"}) as server:
        yield server


@pytest.mark.parametrize("profile", ["local", "native"])
def test_a_sandbox_that_reaches_the_host_is_the_operators_alone(host_server, profile):
    server, account = host_server, pwd.getpwnam("nobody")
    world = World(server, profile, owner=(account.pw_uid, account.pw_gid))
    with world.leftovers:
        folder = str(world.make_folder())
        operator = Agent(server.operator, {"key": profile, "profile": profile, "mount": folder})
        box = operator.ok("sandbox_create")["sandboxId"]
        world.leftovers.callback(operator.ok, "sandbox_kill")

        world.try_create(server.api, hostMounts=[{"source": folder}]).expect(403)
        for action in "connect", "resume", "pause", "timeout", "fork", "snapshots":
            server.api.post(f"/sandboxes/{box}/{action}", {}).expect(404)
        server.api.delete(f"/sandboxes/{box}").expect(404)
        terms = {"key": id_of(server.api), "ttl_seconds": HOUR}
        server.api.post(grants_of(box), terms).expect(404)
        server.operator.post(grants_of(box), terms).expect(403)
        for api, expected in (server.operator, [box]), (server.api, []):
            rows = api.get("/v1/sandboxes", query={"id": box}).expect(200)
            assert [row["id"] for row in rows] == expected
        for part in "", "/logs", "/metrics":
            assert server.operator.get(f"/sandboxes/{box}{part}").status != 404
            server.api.get(f"/sandboxes/{box}{part}").expect(404)
        assert box in listed_ids(server.operator)
        assert box not in listed_ids(server.api)

        for create_mode in "never", "auto":
            other = Agent(server.api, {"key": profile, "create": create_mode})
            assert "operator" in other.refused("sandbox_run", "refused", code="true")
            assert other.ok("sandbox_list")["sandboxes"] == []
            assert other.ok("process_list")["processes"] == []
        for tool in "sandbox_create", "sandbox_kill":
            assert box not in other.refused(tool, "refused")
        assert operator.sh("echo mine") == "mine"

    assert box in reasons_for_ending(server.operator)
    assert box not in reasons_for_ending(server.api)
    server.operator.get(f"/sandboxes/{box}/logs").expect(200)
    server.api.get(f"/sandboxes/{box}/logs").expect(404)


def test_a_refusal_to_delete_does_not_name_the_operators_sandbox(server, folder):
    name = f"held-{uuid.uuid4().hex[:12]}"
    Template.build(Template().from_base_image(), name, **sdk_options(server, server.key))
    volume = RawVolume(server.api, name)
    box, _ = create(
        server.operator,
        templateID=name,
        hostMounts=[{"source": str(folder)}],
        volumeMounts=[{"name": name, "path": "/data"}],
    )
    held = {volume.url: 409, f"/templates/{name}": 400}
    messages = [refusal(server.api.delete(path), status) for path, status in held.items()]
    server.operator.delete(f"/sandboxes/{box}").expect(204)
    for path in held:
        server.api.delete(path).expect(204)
    assert all("operator's" in message and box not in message for message in messages)


def test_no_other_key_asks_for_the_operators_profile(host_server):
    api = host_server.api
    assert "operator" in refusal(try_create(api, metadata={"hutch.profile": "local"}), 403)
    for path in "/mcp", "/v1/js/execute":
        api.post(path, {"code": ""}, query={"profile": "local"}).expect(403)


def test_rights_and_makers_survive_a_restart(host_server):
    server = host_server
    agent, other = (
        server.api.with_key(new_key(server, name, tenant="kept", **LIMITED)["key"]) for name in "ab"
    )
    box, _ = create(agent)
    server.restart()
    assert agent.get("/v1/whoami").expect(200).items() >= LIMITED.items()
    other.delete(f"/sandboxes/{box}").expect(403)
    agent.delete(f"/sandboxes/{box}").expect(204)
