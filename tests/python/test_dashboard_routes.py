"""The dashboard's files, and the listings that it reads. tests/js has the page itself."""

import pytest
from helpers import LEAVE_A_LISTENER, MULTIPART, create, multipart, output, refusal
from previews import by_host
from server import ROOT
from stand_in_guest import DONE, ERROR, LISTENER, PROCESS, frame, standing_in

pytest_plugins = ["rights_fixtures"]

ERROR_UNSUPPORTED = 13


def rows(api, **query):
    return {row["id"]: row for row in api.get("/v1/sandboxes", query=query).expect(200)}


def test_the_page_is_served_to_anyone_under_a_strict_policy(server):
    anyone = server.api.with_key(None)
    page = anyone.get("/ui")
    assert page.body == (ROOT / "web/index.html").read_bytes()
    policy = page.headers["Content-Security-Policy"]
    assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert "unsafe" not in policy
    assert b"Permission is hereby granted" in anyone.get("/ui/xterm-licence.txt").body
    assert anyone.get("/ui/").headers["Location"] == "../ui"
    assert anyone.get("/").headers["Location"] == "ui"
    for path in "/ui/none.js", "/ui/..%2FCMakeLists.txt", "/ui/types.d.ts":
        anyone.get(path).expect(404)


def test_the_page_is_not_on_a_sandboxs_origin(server, team):
    box, _ = create(team.owner)
    assert [by_host(server, box, port).get("/ui").status for port in (8000, 49983)] == [502, 404]


def test_only_the_operator_lists_other_tenants_sandboxes(server, make_team):
    teams = make_team(), make_team()
    ours, theirs = (create(team.owner)[0] for team in teams)
    owners = {ours: teams[0].name, theirs: teams[1].name}
    for ended in "false", "true":
        assert set(rows(teams[0].owner, ended=ended)) == {ours}
        assert rows(teams[0].owner, ended=ended, id=theirs) == {}
        assert not owners.keys() & rows(server.operator, ended=ended).keys()
        everyones = rows(server.operator, ended=ended, all_tenants="true")
        assert {box: everyones[box]["tenant"] for box in owners} == owners
        assert everyones[ours]["reason"] == ("killed" if ended == "true" else None)
        for team, box in zip(teams, owners, strict=True):
            team.owner.delete(f"/sandboxes/{box}")
    teams[0].owner.get("/v1/sandboxes", query={"all_tenants": "true"}).expect(403)
    assert "true or false" in refusal(teams[0].owner.get("/v1/sandboxes?ended=yes"), 400)


def test_a_row_says_what_this_key_could_do_now(team):
    maker, other = team.key(holds=["spawn"]), team.key(holds=["spawn"])
    box, _ = create(maker)
    assert rows(maker)[box]["actions"] == ["attach", "pause", "stop", "fork", "kill"]
    assert rows(other)[box]["actions"] == []
    maker.post(f"/sandboxes/{box}/pause", {"memory": False}).expect(204)
    row = rows(team.key(holds=["manage"]))[box]
    assert (row["state"], row["ends_at"], row["actions"]) == ("stopped", None, ["resume", "kill"])


def test_long_metadata_is_left_out_of_all_but_a_sandboxs_own_row(team):
    metadata = {"long": "x" * 1000, "short": "y"}
    box, _ = create(team.owner, metadata=metadata)
    assert rows(team.owner)[box]["metadata"] == {"short": "y"}
    assert rows(team.owner, id=box)[box]["metadata"] == metadata


@pytest.mark.parametrize("is_public", [True, False])
def test_processes_and_ports_are_listed_whoever_started_them(server, team, is_public):
    box, inside = create(team.owner, network={"allowPublicTraffic": is_public})
    about = f"/v1/sandboxes/{box}"
    assert [team.owner.get(f"{about}/{part}").expect(200) for part in ("processes", "ports")] == [
        [],
        [],
    ]

    output(inside, f"sudo {LEAVE_A_LISTENER}")
    running = team.owner.get(f"{about}/processes").expect(200)
    (daemon,) = (each for each in running if each["command"].startswith("python3 -c import os"))
    assert (daemon["parent"], daemon["user"]) == (1, "root")
    assert 2**18 < daemon["memory_bytes"] < 2**26
    url = f"http://8000-{box}.localhost:{server.api.address[1]}"
    assert team.owner.get(f"{about}/ports").expect(200) == [
        {"port": 8000, "url": url, "public": is_public}
    ]


def test_asking_for_them_does_not_wake_a_sandbox(team):
    box, _ = create(team.owner, autoPause=True, autoResume={"enabled": True})
    team.owner.post(f"/sandboxes/{box}/pause").expect(204)
    for part in "processes", "ports":
        assert "paused" in refusal(team.owner.get(f"/v1/sandboxes/{box}/{part}"), 409)
    assert rows(team.owner)[box]["state"] == "paused"


@pytest.mark.parametrize(
    ("part", "answer", "status"),
    [
        ("processes", frame(ERROR, kind=ERROR_UNSUPPORTED, message=b"too old"), 501),
        ("processes", frame(PROCESS, pid=1), 503),
        ("ports", frame(LISTENER, port=65536), 503),
        ("ports", frame(LISTENER, port=80) * 2, 503),
    ],
    ids=["older", "nameless", "no such port", "repeated"],
)
def test_an_older_or_a_broken_guest_gets_an_error(victim, part, answer, status):
    with standing_in(victim.server, victim.id, lambda _: [answer, frame(DONE)]):
        victim.api.get(f"/v1/sandboxes/{victim.id}/{part}").expect(status)


def test_workspaces_with_artifacts_are_listed_to_their_tenant(make_team):
    ours, theirs = make_team().owner, make_team().owner
    for key, path, text in (
        ("a", "/1", b"old"),
        ("a", "/1", b"newer"),
        ("a", "/d/2", b"x"),
        ("b", "/1", b"x"),
    ):
        form = multipart(("path", None, path.encode()), ("file", "f", text))
        ours.post("/artifacts/upload", query={"key": key}, body=form, headers=MULTIPART).expect(200)
    ours.delete("/v1/artifacts", query={"key": "b", "path": "/"}).expect(204)
    listed = ours.get("/v1/artifacts/keys").expect(200)
    assert [(each["key"], each["files"], each["bytes"]) for each in listed] == [
        ("b", 0, 0),
        ("a", 2, 6),
    ]
    assert theirs.get("/v1/artifacts/keys").expect(200) == []


def test_a_paused_sandbox_has_a_timeout_to_resume_with_and_no_fork(api):
    box, _ = create(api, timeout=3600)
    api.post(f"/sandboxes/{box}/pause").expect(204)
    row = rows(api)[box]
    assert (row["timeout_s"], row["actions"]) == (3600, ["resume", "kill"])
