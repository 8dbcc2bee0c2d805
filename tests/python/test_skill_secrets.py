"""The secrets that a client sends as headers, for skills."""

import hashlib
import json
import subprocess
from datetime import UTC, datetime

import pytest
from helpers import log_of, stored_bytes
from server import Server
from skill_fixtures import add_skill, capsule, new_agent
from waiting import wait_for

ORACLES, USERS = "oracle-4f9a1c7e2b", "user $ecret 'with' spaces"
HEADERS = {"x-os-api_key": ORACLES, "X-Us-My-Token": USERS}
PRINT_BOTH = 'echo "$_ORACLE_SECRET_API_KEY,$_USER_SECRET_MY_TOKEN"'


@pytest.fixture(scope="module")
def private():
    with Server() as server:
        yield server


@pytest.fixture
def agent(private):
    with new_agent(private) as made:
        add_skill(made, capsule())
        yield made.with_headers(HEADERS)


def sending_none(agent):
    return agent.with_headers(dict.fromkeys(HEADERS))


def start_printing(agent):
    """A background process that has printed both, and goes on."""
    made = agent.ok("sandbox_run", code=f"{PRINT_BOTH}; sleep 999", cid="greet", background=True)
    wait_for(lambda: agent.ok("process_logs", id=made["id"])["output"], "the process to print")
    return made


def test_only_a_run_that_names_a_skill_gets_them(agent):
    digest = hashlib.sha256(f"{ORACLES},{USERS}\n".encode()).hexdigest()
    assert agent.sh(f"{PRINT_BOTH} | sha256sum", cid="greet").startswith(digest)
    for arguments in {}, {"cid": ""}:
        assert agent.sh("env | grep -c -e _SECRET_ -e _SKILL_ || true", **arguments) == "0"
    assert sending_none(agent).sh(PRINT_BOTH, cid="greet") == ","


def test_such_a_run_is_told_its_context(agent):
    before = datetime.now(UTC).replace(microsecond=0)
    lines = agent.sh("env | sed -n s/^_SKILL_CONTEXT_//p", cid="greet").splitlines()
    context = dict(line.split("=") for line in lines)
    assert before <= datetime.fromisoformat(context.pop("TIMESTAMP")) <= datetime.now(UTC)
    assert context == {
        "SANDBOX_ID": agent.sandbox()["sandboxId"],
        "USER_DID": "",
        "USER_ADDRESS": "",
    }


def test_they_are_masked_in_both_streams_and_in_the_error(agent):
    code = f"{PRINT_BOTH}; {PRINT_BOTH} >&2; exit 3"
    result = agent.call("sandbox_run", code=code, cid="greet")
    assert result["output"] == result["stderr"] == "[secret],[secret]\n"
    assert result["error"].endswith("[secret],[secret]\n")


def test_one_that_is_printed_a_character_at_a_time_is_masked(agent):
    code = (
        'echo $_ORACLE_SECRET_API_KEY | fold -w1 | while read c; do printf %s "$c"; /bin/true; done'
    )
    assert agent.sh(code, cid="greet") == "[secret]"


def test_they_are_masked_in_the_file_that_long_output_is_saved_to(agent):
    result = agent.ok("sandbox_run", code=f'yes "$({PRINT_BOTH})" | head -20000', cid="greet")
    assert set(result["output"].splitlines()[:1000]) == {"[secret],[secret]"}
    counted = sending_none(agent).sh(f"uniq -c {result['outputFile']}")
    assert counted == "20000 [secret],[secret]"


def test_those_of_a_background_process_are_masked_for_a_caller_who_does_not_send_them(agent):
    process, other = start_printing(agent), sending_none(agent)
    assert other.ok("process_logs", id=process["id"])["output"] == "[secret],[secret]\n"
    assert other.sh(f"cat {process['logFile']}") == "[secret],[secret]"
    assert "[secret],[secret]" in other.ok("sandbox_read_file", path=process["logFile"])["content"]


def test_they_are_in_no_listing_log_or_database(private, agent):
    start_printing(agent)
    agent.call("sandbox_run", code=f"{PRINT_BOTH}; {PRINT_BOTH} >&2; false", cid="greet")
    box = agent.sandbox()["sandboxId"]
    token = agent.client.get(f"/sandboxes/{box}").expect(200)["envdAccessToken"]
    envd = agent.client.inside(box, token)
    listings = {
        "process_list": json.dumps(sending_none(agent).ok("process_list")),
        "E2B's list": json.dumps(envd.post("/process.Process/List", {}).expect(200)),
        "the host's ps": subprocess.check_output(["ps", "axww"], text=True, errors="replace"),
        "the sandbox's log": json.dumps(log_of(agent.client, box)),
    }
    assert [name for name, text in listings.items() if "sleep 999" not in text] == []

    private.restart()  # which saves the sandbox's log
    listings["its variables"] = envd.get("/envs").body.decode()
    listings["the server's log"] = private.log()
    listings["the database"] = stored_bytes(private).decode(errors="replace")
    assert [name for name, text in listings.items() if ORACLES in text or USERS in text] == []


def test_a_short_one_is_masked_only_in_the_output_of_what_was_given_it(agent):
    agent = agent.with_headers({"x-us-stage": "dev", "x-us-pin": "1234"})
    code = "echo $_USER_SECRET_STAGE $_USER_SECRET_PIN"
    assert agent.sh(code, cid="greet") == "dev [secret]"
    made = agent.ok("sandbox_run", code=code, cid="greet", background=True)
    logs = wait_for(lambda: agent.ok("process_logs", id=made["id"])["output"], "it to print")
    assert logs == "dev [secret]\n"
    assert agent.sh("echo dev 1234", cid="") == "dev 1234"


def test_overlapping_ones_are_masked_whole(agent):
    agent = agent.with_headers({"x-us-a": "abcd-1234", "x-us-b": "1234-wxyz", "x-us-c": "abcd"})
    assert agent.sh("echo .abcd-1234-wxyz.abcdabcd", cid="greet") == ".[secret].[secret][secret]"


def test_long_ones_that_nearly_match_do_not_make_masking_slow(agent):
    """Comparing at each byte would take hours."""
    for n in range(8):
        sender = agent.with_headers({"x-us-long": "a" * 30000 + f"{n}."})
        sender.ok("sandbox_run", code="true", cid="greet", background=True)
    assert agent.sh("head -c 50M /dev/zero | tr '\\0' a; echo 7.").endswith("a[secret]")


def test_a_masked_file_is_not_written_back_over_its_secret(agent):
    agent.sh('echo "k=$_ORACLE_SECRET_API_KEY" > conf', cid="greet")
    read = agent.ok("sandbox_read_file", path="conf")
    assert (read["content"], "[secret]" in read["note"]) == ("k=[secret]\n", True)
    for tool, arguments in [
        ("sandbox_write_file", {"content": "k=[secret]\nb=1\n"}),
        ("sandbox_edit_file", {"old_string": "k=[secret]", "new_string": "j=[secret]"}),
    ]:
        assert "stands in" in agent.refused(tool, "invalid", path="conf", **arguments)
    agent.ok("sandbox_edit_file", path="conf", old_string="k=", new_string="j=")
    agent.ok("sandbox_write_file", path="other", content="[secret]")
    assert sending_none(agent).sh("cat conf") == f"j={ORACLES}"
