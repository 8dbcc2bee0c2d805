"""E2B's secrets API."""

import pytest
from e2b import Secret
from e2b.exceptions import SecretException, SecretNotFoundException
from helpers import at_once, refusal, sdk_options, stored_bytes, tenant, try_create


@pytest.fixture
def mine(server, api):
    """The SDK's options for a tenant that has no secrets yet."""
    return sdk_options(server, api.headers["X-API-Key"])


def test_a_secret_is_found_by_its_id_or_name_in_any_case(mine):
    made = Secret.create("My-Token", "value", {"for": "tests"}, **mine)
    assert (made.name, made.version, made.metadata) == ("my-token", 1, {"for": "tests"})
    assert made.secret_id.startswith("sec_")
    assert Secret.fill(made) == "${e2b.secrets.my-token}"
    for which in made.secret_id, "my-token", "MY-TOKEN":
        assert Secret.get_info(which, **mine) == made
    with pytest.raises(SecretException, match="already"):
        Secret.create("MY-token", "another", **mine)


def test_an_update_counts_a_version_and_keeps_metadata_that_it_omits(mine):
    made = Secret.create("token", "one", {"a": "b"}, **mine)
    second = Secret.update("token", "two", **mine)
    assert (second.secret_id, second.version, second.metadata) == (made.secret_id, 2, {"a": "b"})
    assert second.created_at == made.created_at <= second.updated_at
    third = Secret.update(made.secret_id, "three", {}, **mine)
    assert (third.version, third.metadata) == (3, {})


def test_a_destroyed_secret_is_gone_and_its_name_is_free(mine):
    made = Secret.create("token", "value", **mine)
    assert Secret.destroy("token", **mine)
    assert not Secret.destroy("token", **mine)
    assert not Secret.exists(made.secret_id, **mine)
    with pytest.raises(SecretNotFoundException):
        Secret.update("token", "value", **mine)
    assert Secret.create("token", "value", **mine).secret_id != made.secret_id


def test_secrets_are_listed_in_pages(mine):
    names = [Secret.create(f"n{number}", "value", **mine).name for number in range(5)]
    paginator, pages = Secret.list(limit=2, **mine), []
    while paginator.has_next:
        pages.append([secret.name for secret in paginator.next_items()])
    assert pages == [names[:2], names[2:4], names[4:]]


def test_a_randomized_placeholder_lasts_and_can_be_left_out(mine):
    made = Secret.create("token", "one", randomized_placeholder=True, **mine)
    assert made.randomized_placeholder
    assert made.placeholder.startswith("${e2b.secrets.v2.")
    Secret.update("token", "two", **mine)
    assert Secret.get_info("token", **mine).placeholder == made.placeholder
    assert Secret.get_info("token", include_placeholder=False, **mine).placeholder is None


def test_no_reply_or_file_holds_a_value(server, api):
    replies = [
        api.post("/secrets", {"name": "token", "value": "hush-one"}),
        api.post("/secrets", {"name": "token", "value": "hush-two"}),
        api.post("/secrets", {"name": "bad", "value": "hush-three\n"}),
        api.post("/secrets", body=b'{"name": "bad", "value": "hush-four\\x"}'),
        api.post("/secrets/token", {"value": "hush-five"}),
        api.get("/secrets/token"),
        api.get("/secrets"),
    ]
    assert [reply.status for reply in replies] == [201, 409, 400, 400, 200, 200, 200]
    for text in *(reply.body for reply in replies), stored_bytes(server), server.log().encode():
        assert b"hush-" not in text


def test_another_tenant_cannot_see_change_or_use_a_secret(server, api):
    fields = {"name": "token", "value": "value", "randomizedPlaceholder": True}
    made, other = api.post("/secrets", fields).expect(201), tenant(server, "covetous")
    assert other.get("/secrets").expect(200) == []
    for path in "/secrets/token", f"/secrets/{made['secretID']}":
        for reply in other.get(path), other.post(path, {"value": "x"}), other.delete(path):
            refusal(reply, 404)
    rules = {"a.test": [{"transform": {"headers": {"A": made["placeholder"]}}}]}
    assert "no secret" in refusal(try_create(other, network={"rules": rules}), 400)

    other.post("/secrets", fields).expect(201)
    server.operator.delete("/v1/tenants/covetous").expect(204)
    assert api.get("/secrets").expect(200) == [made]
    refusal(api.with_key(None).get("/secrets"), 401)


@pytest.mark.parametrize(
    "fields",
    [
        *({"name": name} for name in (None, "", "a b", "a}", "sec_a", "V2.a", "a" * 129, 1)),
        *({"value": value} for value in (None, "", "a\r\nB: c", "a\0b", "a" * 32769, 1)),
        *({"metadata": metadata} for metadata in ({"a": 1}, [], {"a": "b" * 8192})),
        {"unknown": True},
    ],
    ids=lambda fields: str(fields)[:30],
)
def test_a_bad_secret_is_refused(api, fields):
    refusal(api.post("/secrets", {"name": "token", "value": "value", **fields}), 400)
    assert api.get("/secrets").expect(200) == []


@pytest.mark.concurrent
def test_racing_writers_make_one_secret_and_lose_no_version(api):
    made = at_once([lambda: api.post("/secrets", {"name": "token", "value": "value"}).status] * 6)
    assert sorted(made) == [201] + [409] * 5
    at_once([lambda: api.post("/secrets/token", {"value": "next"}).expect(200)] * 6)
    assert api.get("/secrets/token").expect(200)["currentVersion"] == 7
