"""Listing and recovering artifacts, links to them, uploads, and how their space is freed."""

import random
import re

import pytest
from helpers import MIB, MULTIPART, at_once, listed_ids, multipart, tenant
from mcp_calls import Agent
from waiting import wait_for
from workspace_fixtures import DATA, cid_of, cids, follow, history, kept, objects, upload

pytest_plugins = ["workspace_fixtures"]


def test_a_listing_has_pages_and_may_be_of_one_directory(agent):
    agent.sh("mkdir d; touch d/{1..5} d0 d.txt")
    assert len(agent.ok("artifact_list", limit=3)["artifacts"]) == 3
    assert len(agent.artifacts(limit=3)) == 7
    assert {item["path"] for item in agent.artifacts(path=f"{DATA}/d/")} == {
        f"/d/{n}" for n in range(1, 6)
    }


def test_a_path_has_several_spellings(agent):
    agent.sh("printf x > output/a.csv")
    for path in f"{DATA}/output/a.csv", "/workspace/output/a.csv", "/output/a.csv", "output/a.csv":
        found = agent.ok("artifact_get_by_path", path=path)
        assert (found["path"], found["filename"], found["size"]) == ("/output/a.csv", "a.csv", 1)
    assert agent.ok("artifact_get_by_cid", cid=cid_of(b"x"))["path"] == "/output/a.csv"
    for tool in "artifact_get_by_path", "artifact_get_presigned_url", "load_artifact":
        assert "not found" in agent.refused(tool, "not_found", path="absent")
    for cid in cid_of(b"y"), "nonsense":
        assert "not found" in agent.refused("artifact_get_by_cid", "not_found", cid=cid)


def test_deleted_and_overwritten_versions_can_be_loaded(agent):
    agent.sh("mkdir d; printf first > file; printf gone > d/deleted")
    agent.sh("printf second > file; rm -r d")
    assert history(agent) == {("/file", cid_of(b"first")), ("/d/deleted", cid_of(b"gone"))}
    assert "include_history" in agent.refused("load_artifact", "not_found", path="d/deleted")

    loaded = agent.ok("load_artifact", cid=cid_of(b"gone"))
    assert (loaded["path"], loaded["size"]) == (f"{DATA}/d/deleted", 4)
    agent.ok("load_artifact", path="file", cid=cid_of(b"first"))
    assert agent.sh("cat file d/deleted") == "firstgone"
    assert kept(agent) == cids({"/file": b"first", "/d/deleted": b"gone"})
    assert ("/file", cid_of(b"second")) in history(agent)


def test_old_versions_expire_and_their_contents_are_collected(make_server):
    server = make_server(artifacts={"history_s": 1})
    agent = Agent(server.api)
    agent.sh("printf old > file; printf shared | tee twin deleted")
    link = agent.ok("artifact_get_presigned_url", path="file")["url"]
    agent.sh("printf new > file; rm deleted")
    wait_for(lambda: not history(agent) and len(objects(server)) == 2, "the old versions to go")
    assert {path.read_bytes() for path in objects(server)} == {b"new", b"shared"}
    agent.refused("load_artifact", "not_found", cid=cid_of(b"old"))
    assert follow(server, link).status == 404


def test_a_link_serves_the_exact_bytes_of_its_version_and_runs_nothing(server, agent):
    contents = b"<script>" + random.Random(1).randbytes(2 * MIB)
    links = upload(agent, "📄 报告 50%+.html", contents).expect(200)
    upload(agent, "📄 报告 50%+.html", b"later").expect(200)
    assert links["expiresIn"] == 10800
    for name, disposition in ("url", "inline"), ("previewUrl", "inline"), ("downloadUrl", "attach"):
        reply = follow(server, links[name])
        assert (reply.status, reply.body) == (200, contents)
        assert reply.headers["Content-Disposition"].startswith(disposition)
        assert reply.headers["X-Content-Type-Options"] == "nosniff"
        assert reply.headers["Content-Security-Policy"].startswith("sandbox; default-src 'none'")


def test_a_link_that_is_altered_or_has_expired_is_refused(server, agent):
    other = upload(agent, "other", b"other").expect(200)["url"]
    link = upload(agent, "file", b"x").expect(200)["url"]
    for altered in [
        link.replace("expires=", "expires=1"),
        link[:-1] + ("1" if link[-1] == "0" else "0"),
        link[:-1],
        re.sub("&signature=.*", "", link),
        re.sub(r"expires=\d+&", "", link),
        other.partition("?")[0] + "?" + link.partition("?")[2],
    ]:
        assert follow(server, altered).status == 403, altered

    brief = agent.ok("artifact_get_presigned_url", path="file", expires_in=1)["url"]
    wait_for(lambda: b"expired" in follow(server, brief).body, "the link to expire")
    assert follow(server, link).body == b"x"
    longest = agent.ok("artifact_get_presigned_url", path="file", expires_in=10**9)
    assert longest["expiresIn"] == 7 * 86400


def test_links_last_through_a_restart_but_not_a_block_or_an_erasure(own):
    agent, bystander = Agent(tenant(own, "suspect")), Agent(own.api)
    agent.sh("printf same > file; printf own > other")
    link = agent.ok("artifact_get_presigned_url", path="file")["url"]
    other = upload(bystander, "file", b"same").expect(200)["url"]
    own.restart()
    own.operator.post("/v1/tenants/suspect/block").expect(204)
    assert follow(own, link).status == 403
    own.operator.post("/v1/tenants/suspect/unblock").expect(204)
    assert follow(own, link).body == b"same"

    own.operator.delete("/v1/tenants/suspect").expect(204)
    assert follow(own, link).status == 404
    assert [path.read_bytes() for path in objects(own)] == [follow(own, other).body] == [b"same"]
    assert Agent(tenant(own, "suspect")).artifacts(include_history=True) == []


def test_an_upload_is_stored_without_entering_the_sandbox(agent):
    made = upload(agent, "/workspace/output/x.pdf", b"%PDF").expect(200)
    assert (made["path"], made["cid"]) == ("/output/x.pdf", cid_of(b"%PDF"))
    assert listed_ids(agent.client) == []
    assert agent.sh("cat output/x.pdf") == "%PDF"

    upload(agent, "new/later", b"later").expect(200)
    assert agent.sh("ls") == "output"
    agent.ok("load_artifact", path="new/later")
    assert agent.sh("cat new/later") == "later"


def test_bad_uploads_store_nothing(agent):
    upload(agent, "d/largest", bytes(25 * MIB)).expect(200)
    assert upload(agent, "larger", bytes(25 * MIB + 1)).status == 413
    for path in "", "/", "../x", "a/../../x", "a//b", "a\0b", "x" * 256:
        assert upload(agent, path, b"x").status == 400, path
    for path in "d", "d/largest/x":
        assert upload(agent, path, b"x").status == 409, path
    file, path = ("file", "name", b"x"), ("path", None, b"x")
    for parts in [file], [path], [file, file, path], [file, path, ("key", None, b"k")]:
        reply = agent.client.post("/artifacts/upload", headers=MULTIPART, body=multipart(*parts))
        assert reply.status == 400
    assert upload(Agent(agent.client.with_key(None)), "x", b"x").status == 401
    assert kept(agent).keys() == {"/d/largest"}


def test_history_counts_against_the_quota_until_it_is_purged(hasty):
    upload(hasty, "first", b"1" * 2 * MIB).expect(200)
    hasty.client.delete("/v1/artifacts", query={"path": "first"}).expect(204)
    assert (
        "quota" in upload(hasty.with_query(key="other"), "b", b"2" * 2 * MIB).expect(507)["message"]
    )
    hasty.client.delete("/v1/artifacts", query={"path": "first", "purge": "true"}).expect(204)
    upload(hasty, "second", b"2" * 2 * MIB).expect(200)


@pytest.mark.concurrent
def test_a_purge_does_not_spoil_what_is_being_stored(agent):
    def store(key):
        for n in range(15):
            agent.with_query(key=key).sh(f"seq {n}0 {n}9 | split -l 1 - {n}-")

    def purge():
        for _ in range(60):
            upload(agent, "scrap", b"scrap").expect(200)
            agent.client.delete("/v1/artifacts", query={"path": "/", "purge": "true"}).expect(204)

    at_once([lambda: store("a"), lambda: store("b"), purge])
    for key in "ab":
        agent.with_query(key=key).ok("sandbox_kill")
        assert agent.with_query(key=key).sh("cat ./*-* | wc -l") == "150"


def test_a_directory_is_loaded_without_replacing_what_the_sandbox_has(agent):
    agent.sh("mkdir -p d/e; printf old | tee a d/b d/e/c d0")
    agent.ok("sandbox_kill")
    assert "load_artifact" in agent.ok("sandbox_create")["note"]
    agent.sh("mkdir d; printf new > d/b; mkdir -p node_modules; printf own > node_modules/m")
    upload(agent, "node_modules/m", b"uploaded").expect(200)
    assert agent.ok("load_artifact", path="d", cid="")["path"] == f"{DATA}/d"
    assert agent.sh("cat d/b d/e/c; ls") == "newoldd\nnode_modules\noutput"
    agent.ok("load_artifact", path="/")
    assert agent.sh("cat a d0 d/b node_modules/m") == "oldoldnewown"


def test_a_cid_that_several_paths_have_had_is_loaded_only_with_one(agent):
    agent.sh("printf same | tee x1 x2")
    agent.sh("rm x1 x2")
    assert "path" in agent.refused("load_artifact", "invalid", cid=cid_of(b"same"))
    assert "has had" in agent.refused("load_artifact", "not_found", cid=cid_of(b"same"), path="y")
    agent.ok("load_artifact", cid=cid_of(b"same"), path="x1")
    assert agent.sh("ls x*") == "x1"


def test_the_reason_that_a_file_is_no_artifact_is_given(agent):
    blob = agent.client.post("/v1/blobs", {"value": "token"}).expect(201)["blob_id"]
    agent.ok("sandbox_write_file", path="token", blob_id=blob, content="")
    assert "not kept" in agent.ok("sandbox_write_file", path="a/venv/f", content="x")["note"]
    agent.ok("sandbox_write_file", path="output/f", content="x", blob_id="")
    for path, code, words in [
        ("/tmp/f", "not_found", f"only files in {DATA}"),
        ("a/venv/f", "not_found", "copy it out"),
        ("token", "not_found", "blob"),
        ("output", "invalid", "is a directory"),
    ]:
        assert words in agent.refused("artifact_get_presigned_url", code, path=path)
    assert f"{DATA}/output/f" in agent.refused("sandbox_read_file", "not_found", path="/output/f")
