"""The header Hutch-Tenant, by which the operator's key acts in another tenant."""

import pytest
from helpers import create, listed_ids, output, refusal, try_create
from rights_fixtures import HOUR, grants_of

pytest_plugins = ["rights_fixtures"]


def within(api, tenant):
    return api.with_headers({"Hutch-Tenant": tenant})


def test_the_operator_acts_in_the_tenant_that_it_names(server, team):
    visitor, (box, _) = within(server.operator, team.name), create(team.owner)
    server.operator.get(f"/sandboxes/{box}").expect(404)
    token = visitor.get(f"/sandboxes/{box}").expect(200)["envdAccessToken"]
    assert output(server.api.inside(box, token), "echo in") == "in"
    me = visitor.get("/v1/whoami").expect(200)
    assert (me["name"], me["tenant"], me["operator"]) == ("operator", team.name, False)

    made, _ = create(visitor)
    assert set(listed_ids(team.owner)) == {box, made}
    team.key(holds=["spawn"]).delete(f"/sandboxes/{made}").expect(403)
    team.owner.delete(f"/sandboxes/{made}").expect(204)


@pytest.mark.parametrize("path", ["/v2/sandboxes", "/v1/sandboxes", "/v1/artifacts/content"])
def test_no_other_key_may_send_it_or_learn_which_tenants_exist(server, team, path):
    for api in team.owner, server.api:
        names = team.name, "default", "nobody", ""
        (message,) = {refusal(within(api, name).get(path), 403) for name in names}
        assert "only the operator's key" in message


def test_it_must_name_a_tenant_on_a_tenants_route(server, team):
    assert "no tenant" in refusal(within(server.operator, "nobody").get("/v2/sandboxes"), 404)
    visitor = within(server.operator, team.name)
    assert "whole server" in refusal(visitor.post("/v1/tenants/default/block"), 400)
    visitor.get("/v1/sandboxes", query={"all_tenants": "true"}).expect(403)
    within(server.operator, "default").get("/v1/keys").expect(200)


def test_it_brings_no_folder_and_no_grant_into_the_tenant(server, team, tmp_path):
    visitor, (box, _) = within(server.operator, team.name), create(team.owner)
    assert "folder" in refusal(try_create(visitor, hostMounts=[{"source": str(tmp_path)}]), 403)
    terms = {"kind": "user", "ttl_seconds": HOUR}
    assert "own tenant" in refusal(visitor.post(grants_of(box), terms), 403)


def test_what_a_blocked_tenant_has_can_only_be_read_or_removed(server, team):
    visitor, (box, _) = within(server.operator, team.name), create(team.owner)
    server.operator.post(f"/v1/tenants/{team.name}/block").expect(204)
    (row,) = visitor.get("/v1/sandboxes").expect(200)
    assert (row["state"], row["actions"]) == ("paused", ["kill"])
    assert "blocked" in refusal(visitor.post(f"/sandboxes/{box}/resume"), 403)
    try_create(visitor).expect(403)
    visitor.delete(f"/sandboxes/{box}").expect(204)
