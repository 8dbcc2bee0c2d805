"""Keys' kinds, what they hold, and the profiles and templates that they are limited to."""

import json
import pwd

import pytest
from conformance.world import World
from e2b import Sandbox, SandboxException, Template
from helpers import create, fork, listed_ids, new_key, output, refusal, sh, snapshot, try_create
from js_fixtures import Conversation
from mcp_calls import Agent
from rights_fixtures import HOUR, grants_of, id_of
from server import Server
from volume_fixtures import RawVolume

pytest_plugins = ["cli_fixtures", "rights_fixtures"]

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
        assert "envdAccessToken" not in server.api.get(f"/sandboxes/{box}").expect(200)
        for action in "connect", "resume", "pause", "timeout", "fork", "snapshots":
            assert "operator" in refusal(server.api.post(f"/sandboxes/{box}/{action}", {}), 403)
        server.api.delete(f"/sandboxes/{box}").expect(403)
        terms = {"key": id_of(server.api), "ttl_seconds": HOUR}
        for api in server.api, server.operator:
            api.post(grants_of(box), terms).expect(403)

        attacher = Agent(server.api, {"key": profile, "create": "never"})
        assert "operator" in attacher.refused("sandbox_run", "refused", code="true")
        attacher.refused("process_list", "refused")
        assert operator.sh("echo mine") == "mine"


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
