"""Naming, listing, using and deleting snapshots, and forking through the SDK."""

from urllib.parse import quote

import pytest
from e2b import Sandbox, SandboxException
from helpers import (
    MIB,
    create,
    fork,
    listed_snapshots,
    output,
    pause,
    refusal,
    resume,
    sh,
    snapshot,
    try_create,
    wait_until_removed,
)


def note_in(api, template):
    return output(create(api, templateID=template)[1], "cat note")


def alias(api, name):
    return api.get(f"/templates/aliases/{quote(name, safe='')}")


@pytest.fixture
def key(api):
    return {"api_key": api.headers["X-API-Key"]}


def test_the_sdk_forks(key):
    source = Sandbox.create(**key)
    source.files.write("note", "kept")
    assert [sh(copy, "cat note") for copy in source.fork(count=2)] == ["kept", "kept"]


def test_the_sdk_saves_lists_uses_and_deletes_a_snapshot(key):
    source = Sandbox.create(envs={"A": "saved", "B": "saved"}, memory_mb=128, **key)
    source.files.write("note", "earlier")
    saved = source.create_snapshot()
    source.files.write("note", "later")
    assert source.list_snapshots().next_items() == [saved]

    copy = Sandbox.create(saved.snapshot_id, envs={"B": "given"}, **key)
    assert sh(copy, "echo $A $B; cat note") == "saved given\nearlier"
    assert copy.get_info().memory_mb == 128

    assert [Sandbox.delete_snapshot(saved.snapshot_id, **key) for _ in range(2)] == [True, False]
    with pytest.raises(SandboxException, match="not found"):
        Sandbox.create(saved.snapshot_id, **key)


def test_a_name_has_a_snapshot_for_each_tag(api):
    sandbox_id, envd = create(api)
    names = {"team/app": "team/app:default", "team/app:v1.2": "team/app:v1.2"}
    for given, full in names.items():
        output(envd, f"echo {full} > note")
        reply = api.post(f"/sandboxes/{sandbox_id}/snapshots", {"name": given}).expect(201)
        assert reply == {"snapshotID": full, "names": [full]}

    for given, full in names.items():
        by_id = alias(api, given).expect(200)["templateID"]
        assert {note_in(api, template) for template in (given, full, by_id)} == {full}
    refusal(try_create(api, templateID="team/app:v2"), 404)
    api.delete("/templates/team%2Fapp").expect(204)
    assert listed_snapshots(api) == ["team/app:v1.2"]


def test_the_same_name_replaces_a_snapshot_and_frees_its_disk(server, api):
    sandbox_id, envd = create(api)
    output(envd, "echo first > note")
    snapshot(api, sandbox_id, name="app")
    first = alias(api, "app").expect(200)["templateID"]
    _, from_first = create(api, templateID="app")

    output(envd, "echo second > note")
    snapshot(api, sandbox_id, name="app")
    wait_until_removed(server, first)
    assert listed_snapshots(api) == ["app:default"]
    assert (note_in(api, "app"), output(from_first, "cat note")) == ("second", "first")


def test_snapshots_are_listed_newest_first_by_filter_and_in_pages(api, key):
    (one, _), (other, _) = create(api), create(api)
    made = [snapshot(api, one, name=name) for name in ("app:a", "app:b", "apple")]
    made += [snapshot(api, other) for _ in range(2)]
    assert listed_snapshots(api, sandboxID=other) == [made[4], made[3]]
    assert listed_snapshots(api, name="app") == ["app:b", "app:a"]
    assert listed_snapshots(api, name="app:a") == ["app:a"]
    assert listed_snapshots(api, name="unknown") == []
    assert "X-Next-Token" not in api.get("/snapshots?limit=5").headers

    paginator, pages = Sandbox.list_snapshots(limit=2, **key), []
    while paginator.has_next:
        pages.append([item.snapshot_id for item in paginator.next_items()])
        api.delete(f"/templates/{pages[-1][-1]}").expect(204)  # The token must outlast its item.
    assert pages == [[made[4], made[3]], [made[2], made[1]], [made[0]]]


@pytest.mark.parametrize(
    ("named", "body"),
    [
        ("memory", {"memory": True}),
        ("name", {"name": "has space"}),
        ("name", {"name": "../up"}),
        ("name", {"name": "app:"}),
        ("name", {"name": "x" * 101}),
        ("built-in", {"name": "base"}),
        ("built-in", {"name": "base:default"}),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_snapshot_that_cannot_be_made_is_refused_by_name(api, named, body):
    assert named in refusal(api.post(f"/sandboxes/{create(api)[0]}/snapshots", body), 400)
    assert listed_snapshots(api) == []


def test_a_built_in_template_is_found_and_cannot_be_deleted(api):
    assert alias(api, "base").expect(200) == {"templateID": "base", "public": True}
    assert "built in" in refusal(api.delete("/templates/base"), 403)


def test_another_tenants_snapshot_is_not_found_and_its_name_is_free(server, api, sandbox):
    sandbox_id, envd = create(api)
    output(envd, "echo ours > note")
    named, unnamed = snapshot(api, sandbox_id, name="popular"), snapshot(api, sandbox_id)
    for outsider in (server.api, server.operator):
        for reference in (named, unnamed, alias(api, named).expect(200)["templateID"]):
            refusal(try_create(outsider, templateID=reference), 404)
            refusal(alias(outsider, reference), 404)
            refusal(outsider.delete(f"/templates/{reference}"), 404)
        assert listed_snapshots(outsider, sandboxID=sandbox_id) == []

    assert Sandbox.delete_snapshot(sandbox.create_snapshot("popular").snapshot_id)
    assert note_in(api, named) == "ours"


def test_a_copy_of_a_full_disk_starts_and_has_a_quota_of_its_own(api):
    source_id, source = create(api, metadata={"hutch.disk_mb": "32"})
    fill = "(head -c 64M /dev/zero > ballast) 2>&1 || true"
    assert "quota exceeded" in output(source, fill)
    for _, copied in (*fork(api, source_id), create(api, templateID=snapshot(api, source_id))):
        assert output(copied, "rm ballast && sync . && echo room > note && cat note") == "room"
        assert "quota exceeded" in output(copied, fill)


def test_what_a_copy_inherits_counts_toward_its_quota_until_it_is_deleted(api):
    def write(envd, name):
        return output(envd, f"(head -c 24M /dev/urandom > {name}) 2>&1 || true")

    sandbox_id, envd = create(api, metadata={"hutch.disk_mb": "64"})
    for name in ("first", "second"):
        assert write(envd, name) == ""
        source_id, ((sandbox_id, envd),) = sandbox_id, fork(api, sandbox_id)
        api.delete(f"/sandboxes/{source_id}").expect(204)
    used = api.get(f"/sandboxes/{sandbox_id}/metrics").expect(200)[-1]["diskUsed"]
    assert 48 * MIB <= used <= 64 * MIB
    assert "quota exceeded" in write(envd, "third")

    output(envd, "rm first second third")
    pause(api, sandbox_id, "filesystem")
    resume(api, sandbox_id)
    assert (write(envd, "first"), write(envd, "second")) == ("", "")


def test_a_sandbox_may_have_more_disk_than_its_snapshot_but_not_less(api):
    saved = snapshot(api, create(api, metadata={"hutch.disk_mb": "32"})[0])
    smaller = try_create(api, templateID=saved, metadata={"hutch.disk_mb": "31"})
    assert "hutch.disk_mb" in refusal(smaller, 400)
    _, larger = create(api, templateID=saved, metadata={"hutch.disk_mb": "64"})
    assert output(larger, "fallocate -l 48M ballast && echo fits") == "fits"


def test_snapshots_and_their_deletion_survive_a_crash(own):
    sandbox_id, envd = create(own.api, envVars={"SECRET": "kept"})
    output(envd, "echo saved > note")
    kept, deleted = (snapshot(own.api, sandbox_id, name=name) for name in ("kept", "deleted"))
    own.api.delete(f"/templates/{deleted}").expect(204)
    own.api.delete(f"/sandboxes/{sandbox_id}").expect(204)

    own.kill()
    own.start()
    assert listed_snapshots(own.api) == [kept]
    assert output(create(own.api, templateID=kept)[1], "cat note; echo $SECRET") == "saved\nkept"
