"""/metrics, as Prometheus's own parser reads it."""

import re

import pytest
from helpers import at_once, create, new_key, output, pause, refusal, tenant
from js_fixtures import result_of
from previews import by_host, say, start_site
from prometheus_client.parser import text_string_to_metric_families
from raw import Client
from routes import sources
from server import ROOT
from waiting import wait_for


class Scrape:
    def __init__(self, client):
        reply = client.get("/metrics")
        assert (reply.status, reply.headers.get_content_type()) == (200, "text/plain")
        self.families = list(text_string_to_metric_families(reply.body.decode()))
        self.samples = [sample for family in self.families for sample in family.samples]
        series = {(each.name, *sorted(each.labels.items())) for each in self.samples}
        assert len(series) == len(self.samples), "a series is there twice"

    def values(self, name, **labels):
        return [
            each.value
            for each in self.samples
            if each.name == name and labels.items() <= each.labels.items()
        ]

    def sum(self, name, **labels):
        return sum(self.values(name, **labels))


def test_it_takes_the_operators_key_or_one_of_a_named_tenant(make_server):
    server = make_server(metrics={"tenants": ["monitoring"]})
    refusal(Client(server.url).get("/metrics"), 401)
    assert "metrics.tenants" in refusal(server.api.get("/metrics"), 403)
    refusal(
        server.api.with_key(new_key(server, "monitoring", tenant="other")["key"]).get("/metrics"),
        403,
    )

    reader = new_key(server, "prometheus", tenant="monitoring", holds=[])["key"]
    for client in server.operator, Client(server.url, {"Authorization": f"Bearer {reader}"}):
        assert Scrape(client).values("hutch_build_info") == [1]


def test_it_follows_sandboxes_through_their_lives(make_server):
    server = make_server(spares=1)
    alice = tenant(server, "alice")
    first, envd = create(alice)
    wait_for(lambda: Scrape(server.operator).sum("hutch_spares") == 1, "a spare")
    room = Scrape(server.operator).sum("hutch_storage_free_bytes")
    output(envd, "head -c 64M /dev/urandom >big")
    pause(alice, first)
    create(alice)
    server.api.delete(f"/sandboxes/{create(server.api)[0]}").expect(204)

    now = Scrape(server.operator)
    assert now.values("hutch_sandboxes", tenant="alice", profile="native", state="paused") == [1]
    assert now.values("hutch_sandboxes", tenant="alice", state="running") == [1]
    assert now.sum("hutch_sandboxes") == 2
    assert now.sum("hutch_sandboxes_created_total") == 3
    assert now.values("hutch_sandboxes_ended_total", reason="killed") == [1]
    assert now.sum("hutch_spares_taken_total") >= 1
    assert 0 < now.sum("hutch_storage_free_bytes") < room
    for name in "process_resident_memory_bytes", "process_open_fds", "hutch_state_free_bytes":
        assert now.sum(name) > 0


@pytest.mark.concurrent
def test_it_counts_requests_by_route_and_never_by_path(own):
    paths = [f"/sandboxes/missing{number}" for number in range(8)] + ["/nowhere", "/else"]
    at_once([lambda path=path: own.api.get(path).expect(404) for path in paths])
    result_of(own.api, "return tools.sandbox_list({})")
    wait_for(lambda: Scrape(own.operator).sum("hutch_http_requests_open") == 1, "only the scrape")

    now, route = Scrape(own.operator), {"method": "GET", "route": "/sandboxes/{id}"}
    assert now.values("hutch_http_requests_total", code="404", **route) == [8]
    assert now.values("hutch_http_requests_total", route="") == [2]
    buckets = now.values("hutch_http_request_duration_seconds_bucket", **route)
    assert buckets == sorted(buckets)
    assert buckets[-2:] == [8, 8]
    assert now.sum("hutch_http_request_duration_seconds_sum", **route) > 0
    assert now.values("hutch_tool_calls_total", outcome="ok") == [1]


def test_a_sandbox_cannot_make_series_at_will_and_its_refusals_are_counted(own):
    sandbox, envd = create(own.api, allow_internet_access=False)
    start_site(envd)
    for status in 418, 451, 999:
        reply = f"HTTP/1.1 {status} X\r\nContent-Length: 0\r\n\r\n"
        assert by_host(own, sandbox).get(say(reply)).status == status
    output(envd, "getent hosts refused.test; true")
    envd.get("/health").expect(204)
    wait_for(lambda: Scrape(own.operator).sum("hutch_http_requests_open") == 1, "only the scrape")

    now = Scrape(own.operator)
    assert now.values("hutch_http_requests_total", route="/*") == [2, 1]
    assert now.values("hutch_http_requests_total", route="/health", to="sandbox") == [1]
    assert now.sum("hutch_egress_failures_total") > 0
    assert now.values("hutch_egress_connections_total") == [0]


def test_the_manual_has_every_metric(server):
    page = (ROOT / "docs/operations.md").read_text()
    documented = set(re.findall(r"`((?:hutch|process)_\w+)", page))
    served = server.operator.get("/metrics").body.decode()
    assert set(re.findall(r"^# TYPE (\w+)", served, re.M)) == documented
    assert set(re.findall(r'METER\(\w+,\s+"(\w+)"', sources("."))) <= documented
