"""A value reaches a file without passing through the model, and is kept nowhere else."""

from helpers import MULTIPART, OCTET_STREAM, b64, multipart
from mcp_calls import Agent
from waiting import wait_for
from workspace_fixtures import cid_of, cids, history, kept

pytest_plugins = ["workspace_fixtures"]

TOKEN = "token-that-must-not-be-kept-1234"


def leave(agent, value=TOKEN, **fields):
    return agent.client.post("/v1/blobs", {"value": value, **fields}).expect(201)["blob_id"]


def test_the_value_reaches_the_file_and_no_artifact_log_or_database(own):
    agent = Agent(own.api)
    blob = leave(agent)
    own.restart()
    assert TOKEN not in str(agent.ok("sandbox_write_file", path="d/token", blob_id=blob))
    assert agent.sh("cat d/token") == TOKEN
    agent.sh("cp d/token copy; ln d/token linked; printf plain > plain")
    own.restart()
    agent.sh("mv d e; mv copy renamed; cp plain plain2")
    agent.sh("mkdir d; cp e/token d; echo appended >> d/token")
    agent.ok("sandbox_kill")

    assert {item["path"] for item in agent.artifacts(include_history=True)} == {"/plain", "/plain2"}
    own.kill()  # So that no file goes while they are read.
    files = [own.log_file, *(path for path in own.state.glob("data/**/*") if path.is_file())]
    for path in files:
        assert TOKEN.encode() not in path.read_bytes(), path
        assert b64(TOKEN.encode()).encode() not in path.read_bytes(), path
    own.start()  # To remove the cgroups that the kill left.


def test_a_file_stays_withheld_when_edited_and_until_it_is_written_anew(agent):
    agent.ok("sandbox_write_file", path="env", content="placeholder")
    agent.ok("sandbox_write_file", path="env", blob_id=leave(agent))
    agent.ok("sandbox_edit_file", path="env", old_string="1234", new_string="5678")
    agent.sh("cp env copy")
    assert kept(agent) == {}
    assert history(agent) == {("/env", cid_of(b"placeholder"))}
    agent.ok("sandbox_write_file", path="env", content="plain")
    assert kept(agent) == cids({"/env": b"plain"})


def test_a_body_that_is_not_json_is_itself_the_value(agent):
    made = agent.client.post("/v1/blobs", headers=OCTET_STREAM, body=b"\0\xff\n").expect(201)
    agent.ok("sandbox_write_file", path="file", blob_id=made["blob_id"])
    assert agent.sh("base64 file") == b64(b"\0\xff\n")


def test_a_blob_is_not_another_tenants(server, agent):
    blob = leave(Agent(server.api))
    agent.refused("sandbox_write_file", "not_found", path="file", blob_id=blob)
    assert agent.sh("ls") == "output"


def test_a_blob_expires(agent):
    arguments = {"path": "file", "blob_id": leave(agent, ttl_seconds=1)}
    wait_for(lambda: not agent.call("sandbox_write_file", **arguments)["success"], "it to expire")
    assert "expired" in agent.refused("sandbox_write_file", "not_found", **arguments)


def test_bad_blobs_are_refused(api):
    for body in {}, {"value": 1}, {"value": "x", "ttl_seconds": 0}, {"value": "x", "other": 1}:
        assert api.post("/v1/blobs", body).status == 400, body
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    for headers, body in (form, b'{"value":"x"}'), (MULTIPART, multipart(("file", "f", b"x"))):
        assert (
            "bare value" in api.post("/v1/blobs", headers=headers, body=body).expect(400)["message"]
        )
    assert "bare value" in api.post("/v1/blobs", {"type": "service_account"}).expect(400)["message"]
    assert api.post("/v1/blobs?ttl=60", headers=form, body=b"x").status == 400
    api.post("/v1/blobs?ttl_seconds=60", headers=form, body=b'{"type":"x"}').expect(201)
    assert api.post("/v1/blobs", headers=OCTET_STREAM, body=bytes(2 << 20)).status == 413
    assert api.with_key(None).post("/v1/blobs", {"value": "x"}).status == 401
