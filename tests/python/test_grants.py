"""Letting another key attach to one sandbox."""

import json
from types import SimpleNamespace

import pytest
from e2b import Sandbox
from helpers import (
    PROCESS,
    at_once,
    create,
    listed_ids,
    log_of,
    output,
    pause,
    refusal,
    sh,
    start,
    state_of,
    try_create,
)
from previews import by_headers
from raw import Client
from rights_fixtures import HOUR, Team, grant, grants_of, id_of, secret_of
from volume_fixtures import RawVolume
from waiting import wait_for

pytest_plugins = ["cli_fixtures", "rights_fixtures"]

TRAFFIC = "E2b-Traffic-Access-Token"
# Answers with the headers that it was sent.
MIRROR = """exec python3 -c '
import http.server as h
class Mirror(h.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.end_headers(); self.wfile.write(bytes(self.headers))
server = h.HTTPServer(("127.0.0.1", 8000), Mirror)
print("listening", flush=True)
server.serve_forever()'"""


@pytest.fixture
def scene(team, make_team):
    """A sandbox with private ports, and another tenant."""
    made = try_create(team.owner, network={"allowPublicTraffic": False}).expect(201)
    others = make_team()
    return SimpleNamespace(
        owner=team.owner, made=made, box=made["sandboxID"], others=others, guest=others.owner
    )


def connect(api, box):
    return api.post(f"/v2/sandboxes/{box}/connect", {"timeout": HOUR})


def attach(api, box):
    return api.inside(box, connect(api, box).expect(200)["envdAccessToken"])


def fetch(server, url):
    return Client(server.url).get(url.removeprefix(server.url))


def test_a_grantee_runs_commands_and_uses_files_with_the_stock_sdk(server, scene):
    grant(scene.owner, scene.box, scene.guest)
    before = scene.owner.get(f"/sandboxes/{scene.box}").expect(200)
    sandbox = Sandbox.connect(scene.box, timeout=HOUR, **scene.others.options(scene.guest))
    sandbox.files.write("note", "from a guest")
    assert sh(sandbox, "cat note") == sandbox.files.read("note") == "from a guest"
    assert fetch(server, sandbox.download_url("note")).body == b"from a guest"
    assert sandbox.get_info().sandbox_id == scene.box
    assert scene.owner.get(f"/sandboxes/{scene.box}").expect(200)["endAt"] == before["endAt"]


def test_a_grantee_learns_of_nothing_else_and_its_token_opens_no_other(team, scene):
    volume = RawVolume(scene.owner, "private-volume")
    made = try_create(scene.owner, **volume.at()).expect(201)
    box = made["sandboxID"]
    grant(scene.owner, box, scene.guest)
    replies = [connect(scene.guest, box), scene.guest.get(f"/sandboxes/{box}")]
    seen = json.dumps([reply.expect(200) for reply in replies])
    for hidden in made["envdAccessToken"], made["trafficAccessToken"], volume.name, team.name:
        assert hidden not in seen
    assert listed_ids(scene.guest) == []
    connect(scene.guest, scene.box).expect(404)
    scene.guest.inside(scene.box, replies[0].json()["envdAccessToken"]).get("/envs").expect(401)


def test_its_tokens_open_private_ports_and_do_not_reach_them(server, scene):
    path = grant(scene.owner, scene.box, scene.guest)
    tokens = connect(scene.guest, scene.box).expect(200)
    with start(attach(scene.guest, scene.box), MIRROR)[1] as stream:
        next(stream)
    port = by_headers(server, scene.box)
    proofs = {TRAFFIC: tokens["trafficAccessToken"], "X-Access-Token": tokens["envdAccessToken"]}
    for name, token in proofs.items():
        reply = port.get("/", headers={name: token})
        assert reply.status == 200
        assert token.encode() not in reply.body
    scene.guest.inside(scene.box, proofs[TRAFFIC]).get("/envs").expect(401)

    scene.owner.delete(path).expect(204)
    for name, token in proofs.items():
        port.get("/", headers={name: token}).expect(403)


ENDINGS = ["revoked", "expired", "grantee removed", "grantor removed", "grantee blocked"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_all_its_access_ends_with_the_grant(server, team, scene, ending):
    grantor = team.key()
    path = grant(grantor, scene.box, scene.guest)
    inside = attach(scene.guest, scene.box)
    _, stream = start(inside, "sleep 600")
    sandbox = Sandbox.connect(scene.box, **scene.others.options(scene.guest))
    link = sandbox.download_url("/etc/hostname")
    assert fetch(server, link).status == 200

    def leave_only_a_brief_grant():
        grant(grantor, scene.box, scene.guest, ttl_seconds=1)
        scene.owner.delete(path)

    {
        "revoked": lambda: scene.owner.delete(path),
        "expired": leave_only_a_brief_grant,
        "grantee removed": lambda: server.operator.delete(f"/v1/keys/{id_of(scene.guest)}"),
        "grantor removed": lambda: server.operator.delete(f"/v1/keys/{id_of(grantor)}"),
        "grantee blocked": lambda: server.operator.post(f"/v1/tenants/{scene.others.name}/block"),
    }[ending]()
    with pytest.raises(ConnectionError):
        stream.finish()
    inside.get("/envs").expect(403)
    assert fetch(server, link).status in (401, 403)
    expected = {"grantee removed": 401, "grantee blocked": 403}.get(ending, 404)
    connect(scene.guest, scene.box).expect(expected)
    assert len(scene.owner.get(grants_of(scene.box)).expect(200)) == (ending == "grantee blocked")
    assert output(attach(scene.owner, scene.box), "echo unharmed") == "unharmed"


def test_a_new_grant_does_not_revive_an_old_token(scene):
    first, second = (grant(scene.owner, scene.box, scene.guest) for _ in range(2))
    old = attach(scene.guest, scene.box)
    scene.owner.delete(first).expect(204)
    old.get("/envs").expect(200)
    scene.owner.delete(second).expect(204)
    grant(scene.owner, scene.box, scene.guest)
    attach(scene.guest, scene.box).get("/envs").expect(200)
    old.get("/envs").expect(403)


def test_a_grant_to_a_kind_is_for_each_such_key_of_the_tenant(server, team, scene):
    grant(scene.owner, scene.box, "agent")
    first, second = (team.key(kind="agent", holds=[]) for _ in range(2))
    insides = [attach(api, scene.box) for api in (first, second)]
    connect(team.key(kind="service", holds=[]), scene.box).expect(403)
    connect(team.key(kind="agent", templates=["other"]), scene.box).expect(403)
    connect(scene.others.key(kind="agent"), scene.box).expect(404)
    first.delete(f"/sandboxes/{scene.box}").expect(403)

    server.operator.delete(f"/v1/keys/{id_of(first)}").expect(204)
    assert [inside.get("/envs").status for inside in insides] == [403, 200]


def test_a_grantee_cannot_resume(scene):
    grant(scene.owner, scene.box, scene.guest)
    inside = attach(scene.guest, scene.box)
    pause(scene.owner, scene.box)
    assert "paused" in refusal(connect(scene.guest, scene.box), 403)
    assert state_of(scene.owner, scene.box) == "full"
    connect(scene.owner, scene.box).expect(201)
    assert output(inside, "echo again") == "again"


def test_bad_grants_are_refused(scene):
    scene.others.key("named")
    for terms, status in [
        ({"kind": "agent"}, 400),
        ({"ttl_seconds": HOUR}, 400),
        ({"kind": "agent", "ttl_seconds": 0}, 400),
        ({"kind": "robot", "ttl_seconds": HOUR}, 400),
        ({"kind": "agent", "key": id_of(scene.guest), "ttl_seconds": HOUR}, 400),
        ({"key": "named", "ttl_seconds": HOUR}, 404),
    ]:
        refusal(scene.owner.post(grants_of(scene.box), terms), status)
    another, _ = create(scene.owner)
    path = grant(scene.owner, another, "agent")
    scene.owner.delete(path.replace(another, scene.box)).expect(404)

    for _ in range(99):
        grant(scene.owner, another, "agent")
    scene.owner.post(grants_of(another), {"kind": "agent", "ttl_seconds": HOUR}).expect(429)


def test_a_grant_outlasts_neither_its_grantors_key_nor_its_sandbox(team, scene):
    brief = team.key(ttl_seconds=60)
    grant(brief, scene.box, scene.guest)
    (listed,) = scene.owner.get(grants_of(scene.box)).expect(200)
    assert listed["expires_at"] == brief.get("/v1/whoami").expect(200)["expires_at"]
    assert any(listed["id"] in line for line in log_of(scene.owner, scene.box))
    scene.owner.delete(f"/sandboxes/{scene.box}").expect(204)
    connect(scene.guest, scene.box).expect(404)


def test_the_command_line_grants_and_attaches(server, team, scene, hutch):
    owner, guest = server.env(secret_of(scene.owner)), server.env(secret_of(scene.guest))
    key = hutch("whoami", "-q", env=guest).strip()
    made = hutch("grant", "create", scene.box[:9], "--key", key, "--expires=2h", env=owner).strip()
    assert hutch("grant", "ls", scene.box, env=owner).split()[5:7] == [made, key]
    assert hutch("exec", scene.box, "cat", input=b"piped", env=guest) == "piped"
    assert "ask its owner" in hutch.fails("rm", scene.box, env=guest)
    hutch("grant", "rm", scene.box, made, env=owner)
    assert "no sandbox" in hutch.fails("exec", scene.box, "true", env=guest)

    colleague = team.key("colleague", holds=[])
    hutch("grant", "create", scene.box, "--key", "colleague", env=owner)
    attach(colleague, scene.box).get("/envs").expect(200)
    assert "--key or --kind" in hutch.fails("grant", "create", scene.box, env=owner)


@pytest.mark.concurrent
def test_no_stream_slips_past_a_revocation(scene):
    path = grant(scene.owner, scene.box, scene.guest)
    inside = attach(scene.guest, scene.box)

    def follow():
        try:
            request = {"process": {"cmd": "/bin/sleep", "args": ["600"]}}
            return inside.stream(PROCESS + "Start", request).finish()
        except ConnectionError:
            return "cut off"

    def revoke():
        wait_for(lambda: inside.post(PROCESS + "List", {}).json().get("processes"), "a command")
        scene.owner.delete(path).expect(204)

    assert set(at_once([revoke, *[follow] * 12])[1:]) <= {"cut off", "permission_denied"}


def test_grants_and_revocations_survive_a_crash(own):
    owner, kept, dropped = (Team(own).owner for _ in range(3))
    box, _ = create(owner)
    _, path = (grant(owner, box, api) for api in (kept, dropped))
    insides = [attach(api, box) for api in (kept, dropped)]
    owner.delete(path).expect(204)
    own.kill()
    own.start()
    assert [inside.get("/envs").status for inside in insides] == [200, 403]
    assert output(attach(kept, box), "echo kept") == "kept"
