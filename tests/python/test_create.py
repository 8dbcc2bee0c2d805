"""Creating a sandbox: the reply, the options, idempotency keys, and what is refused."""

import re
import time

import pytest
from e2b import Sandbox, SandboxException
from helpers import create, create_on, epoch, listed_ids, output, reasons_for_ending, refusal, sh

BASE = {"templateID": "base"}


@pytest.mark.parametrize("route", ["/v2/sandboxes", "/sandboxes"])
def test_each_generation_creates_a_sandbox_with_the_default_life(api, route):
    made = api.post(route, BASE).expect(201)
    assert re.fullmatch("[a-z0-9]{20,}", made["sandboxID"])
    assert (made["templateID"], made["envdVersion"]) == ("base", "0.6.13")
    assert "clientID" in made
    assert output(api.inside(made["sandboxID"], made["envdAccessToken"]), "echo up") == "up"

    detail = api.get(f"/sandboxes/{made['sandboxID']}").expect(200)
    assert 299 < epoch(detail["endAt"]) - epoch(detail["startedAt"]) < 330


def test_a_sandbox_needs_its_token_even_if_asked_to_be_insecure(api):
    made = api.post("/sandboxes", {**BASE, "secure": False}).expect(201)
    assert made["envdAccessToken"]
    refusal(api.inside(made["sandboxID"], None).get("/files?path=/etc/hosts"), 401)


def test_get_describes_the_sandbox(make_sandbox):
    metadata = {"owner": "Zoë", "empty": "", "a b": "c=d&e"}
    before = time.time()
    sandbox = make_sandbox(metadata=metadata, timeout=120)
    info = sandbox.get_info()
    assert (info.sandbox_id, info.template_id) == (sandbox.sandbox_id, "base")
    assert (info.state, info.metadata) == ("running", metadata)
    assert (info.cpu_count, info.memory_mb) == (2, 2048)
    assert before - 0.01 <= epoch(info.started_at) <= time.time()
    assert 119 < epoch(info.end_at) - epoch(info.started_at) < 150


def test_metadata_chooses_the_limits(api):
    chosen = {"hutch.cpus": "1", "hutch.memory_mb": "64", "hutch.disk_mb": "100"}
    sandbox_id, _ = create(api, metadata=chosen | {"hutch.profile": "native"})
    detail = api.get(f"/sandboxes/{sandbox_id}").expect(200)
    assert (detail["cpuCount"], detail["memoryMB"], detail["diskSizeMB"]) == (1, 64, 100)


def test_the_sdks_own_options_choose_the_limits(make_sandbox):
    info = make_sandbox(cpu_count=1, memory_mb=128).get_info()
    assert (info.cpu_count, info.memory_mb) == (1, 128)


def test_variables_reach_every_command_and_the_envs_route(api):
    variables = {"PLAIN": "1", "ODD": "a=b\n'c' $d ≤"}
    sandbox_id, envd = create(api, envVars=variables)
    assert output(envd, 'printf %s "$ODD"') == variables["ODD"]
    assert output(envd, "echo $E2B_SANDBOX $E2B_SANDBOX_ID $E2B_TEMPLATE_ID") == (
        f"true {sandbox_id} base"
    )
    assert envd.get("/envs").expect(200).items() >= variables.items()


def test_a_repeated_idempotency_key_gives_the_first_reply_again(api):
    def post(key):
        return api.post("/v2/sandboxes", BASE, headers={"Idempotency-Key": key}).expect(201)

    first = post("one")
    assert post("one") == first
    assert listed_ids(api) == [first["sandboxID"]]
    assert post("two")["sandboxID"] != first["sandboxID"]


def test_the_sdk_repeats_a_create_with_an_idempotency_key(make_sandbox):
    first, second = (make_sandbox(idempotency_key="from-the-sdk") for _ in range(2))
    first.files.write("note", "same")
    assert second.files.read("note") == "same"


def test_an_idempotency_key_is_refused_for_a_different_request(api):
    keyed = api.with_headers({"Idempotency-Key": "once"})
    create(keyed, timeout=100)
    reply = keyed.post("/v2/sandboxes", {**BASE, "timeout": 200})
    refusal(reply, 409)
    assert reply.json()["error_code"] == "idempotency_request_mismatch"
    assert len(listed_ids(api)) == 1


def test_a_refused_create_does_not_use_up_its_idempotency_key(api):
    keyed = api.with_headers({"Idempotency-Key": "retry"})
    refusal(keyed.post("/v2/sandboxes", {**BASE, "timeout": 0}), 400)
    assert [create(keyed)[0]] == listed_ids(api)


@pytest.mark.parametrize("key", ["has space", "a/b", "k" * 256], ids=lambda key: key[:12])
def test_a_malformed_idempotency_key_is_refused(api, key):
    reply = api.post("/v2/sandboxes", BASE, headers={"Idempotency-Key": key})
    assert "idempotency" in refusal(reply, 400).lower()


REFUSED = [
    ("autoPause", {"autoPause": "yes"}),
    ("autoPauseMemory", {"autoPauseMemory": False}),
    ("autoResume", {"autoPause": True, "autoPauseMemory": False, "autoResume": {"enabled": True}}),
    ("autoResume", {"autoResume": True}),
    ("pausedRetentionSeconds", {"pausedRetentionSeconds": 0}),
    ("iam", {"iam": {"tokens": {"a": {"audience": "b", "tokenType": "c"}}}}),
    ("volumeMounts", {"volumeMounts": [{"name": "data"}]}),
    ("denyOut", {"network": {"denyOut": ["example.test"]}}),
    ("network", {"network": {"allowPublicTraffic": "no"}}),
    ("timeout", {"timeout": 0}),
    ("timeout", {"timeout": -1}),
    ("timeout", {"timeout": 86401}),
    ("timeout", {"timeout": 1.5}),
    ("timeout", {"timeout": "soon"}),
    ("templateID", {"templateID": 7}),
    ("cpuCount", {"cpuCount": 100000}),
    ("memoryMB", {"memoryMB": 1}),
    ("hutch.cpus", {"metadata": {"hutch.cpus": "0"}}),
    ("hutch.cpus", {"metadata": {"hutch.cpus": "many"}}),
    ("hutch.memory_mb", {"metadata": {"hutch.memory_mb": "31"}}),
    ("hutch.memory_mb", {"metadata": {"hutch.memory_mb": "9" * 30}}),
    ("hutch.disk_mb", {"metadata": {"hutch.disk_mb": "15"}}),
    ("quantum", {"metadata": {"hutch.profile": "quantum"}}),
    ("hutch.colour", {"metadata": {"hutch.colour": "red"}}),
    ("metadata", {"metadata": ["a"]}),
    ("metadata", {"metadata": {"a": 1}}),
    ("metadata", {"metadata": {"a": "x" * 70_000}}),
    ("envVars", {"envVars": {"A": 1}}),
    ("A=B", {"envVars": {"A=B": "c"}}),
    ("variable", {"envVars": {"": "c"}}),
    ("envVars", {"envVars": {f"V{n}": "x" * 1000 for n in range(300)}}),
]


@pytest.mark.parametrize(("name", "fields"), REFUSED, ids=[name for name, _ in REFUSED])
def test_what_cannot_be_honoured_is_refused_by_name(api, name, fields):
    assert name in refusal(api.post("/v2/sandboxes", BASE | fields), 400)
    assert listed_ids(api) == []


def test_options_that_ask_for_nothing_are_accepted(api):
    _, envd = create(
        api,
        autoPause=False,
        autoPauseMemory=True,
        autoResume={"enabled": False},
        pausedRetentionSeconds=None,
        mcp=None,
        network={},
        volumeMounts=[],
        allow_internet_access=False,
    )
    assert output(envd, "echo up") == "up"


def test_a_create_with_mcp_fails_in_the_sdks_own_words_and_leaves_no_sandbox(api):
    with pytest.raises(SandboxException, match="Failed to start MCP gateway"):
        Sandbox.create("base", mcp={"duckduckgo": {}}, api_key=api.headers["X-API-Key"])
    assert listed_ids(api) == []
    assert list(reasons_for_ending(api).values()) == ["killed"]


def test_an_unknown_template_is_named(server):
    with pytest.raises(SandboxException, match="404.*no-such-template"):
        Sandbox.create("no-such-template")


def test_the_operator_sets_defaults_and_caps(make_server):
    server = make_server(
        defaults={"cpus": 1, "memory_mb": 128, "disk_mb": 64, "timeout_s": 40},
        caps={"cpus": 1, "memory_mb": 256, "disk_mb": 128, "timeout_s": 50},
    )
    sandbox_id, _ = create(server.api)
    detail = server.api.get(f"/sandboxes/{sandbox_id}").expect(200)
    assert (detail["cpuCount"], detail["memoryMB"], detail["diskSizeMB"]) == (1, 128, 64)
    assert 39 < epoch(detail["endAt"]) - epoch(detail["startedAt"]) < 49

    at_the_caps = {"hutch.cpus": "1", "hutch.memory_mb": "256", "hutch.disk_mb": "128"}
    assert sh(create_on(server, timeout=50, metadata=at_the_caps), "echo up") == "up"
    for name, cap in at_the_caps.items():
        over = {**BASE, "metadata": {name: str(int(cap) + 1)}}
        message = refusal(server.api.post("/v2/sandboxes", over), 400)
        assert name in message and cap in message

    for route in ("/v2/sandboxes", f"/sandboxes/{sandbox_id}/timeout"):
        assert "50" in refusal(server.api.post(route, {"timeout": 51}), 400)
    refusal(server.api.post(f"/v2/sandboxes/{sandbox_id}/connect", {"timeout": 51}), 400)
