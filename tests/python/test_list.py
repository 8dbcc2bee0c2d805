"""Listing sandboxes: filters, order and pages."""

import time
from datetime import datetime, timedelta, timezone

import pytest
from e2b import Sandbox, SandboxQuery, SandboxState
from helpers import create, epoch, listed_ids, refusal, sdk_options
from waiting import wait_for


@pytest.fixture
def sdk_list(server, api):
    """The ids on each page of `Sandbox.list`, for `api`'s tenant."""

    def pages(limit=None, order=None, **filters):
        options = sdk_options(server, api.headers["X-API-Key"])
        paginator = Sandbox.list(SandboxQuery(**filters), limit=limit, order=order, **options)
        found = []
        while paginator.has_next:
            found.append([info.sandbox_id for info in paginator.next_items()])
        return found

    return pages


def test_an_item_is_what_get_says_but_holds_no_token(api):
    sandbox_id, envd = create(api, metadata={"a": "b"})
    reply = api.get("/v2/sandboxes")
    (item,) = reply.expect(200)
    assert item["metadata"] == {"a": "b"}
    assert item.items() <= api.get(f"/sandboxes/{sandbox_id}").expect(200).items()
    assert envd.headers["X-Access-Token"].encode() not in reply.body


def test_the_newest_comes_first_unless_asked_otherwise(api, sdk_list):
    ids = [create(api)[0] for _ in range(5)]
    assert sdk_list() == [ids[::-1]]
    assert sdk_list(order="asc", limit=2) == [ids[:2], ids[2:4], ids[4:]]
    assert sdk_list(order="desc", limit=5) == [ids[::-1]]


def test_every_pair_of_a_metadata_filter_must_match(api, sdk_list):
    both, _ = create(api, metadata={"team": "red", "job": "1"})
    one, _ = create(api, metadata={"team": "red", "job": "2"})
    create(api)
    assert sdk_list(metadata={"team": "red"}) == [[one, both]]
    assert sdk_list(metadata={"team": "red", "job": "1"}) == [[both]]
    assert sdk_list(metadata={"team": "re"}) == [[]]


def test_a_metadata_filter_is_exact_for_a_sandbox_with_many_pairs(api, sdk_list):
    crowded, _ = create(api, metadata={f"name-{number}": str(number) for number in range(500)})
    assert sdk_list(metadata={"name-7": "7", "name-499": "499"}) == [[crowded]]
    assert sdk_list(metadata={"name-7": "8"}) == [[]]


@pytest.mark.parametrize("text", ["a b", "a+b", "50%", "%41", "a=b&c", "报告 📄", "'\"$.x"])
def test_a_metadata_filter_survives_its_three_encodings(api, sdk_list, text):
    wanted, _ = create(api, metadata={text: text})
    create(api, metadata={text: "other"})
    assert sdk_list(metadata={text: text}) == [[wanted]]


def test_filters_by_state_and_template(api, sdk_list):
    sandbox_id, _ = create(api)
    assert sdk_list(state=[SandboxState.RUNNING]) == [[sandbox_id]]
    assert sdk_list(state=[SandboxState.RUNNING, SandboxState.PAUSED]) == [[sandbox_id]]
    assert sdk_list(state=[SandboxState.PAUSED]) == [[]]
    assert sdk_list(template="base") == [[sandbox_id]]
    assert sdk_list(template="unknown") == [[]]


def test_started_after_is_inclusive(api, sdk_list):
    def started(sandbox_id):
        return api.get(f"/sandboxes/{sandbox_id}").expect(200)["startedAt"]

    first, _ = create(api)
    wait_for(lambda: time.time() > epoch(started(first)) + 0.002, "the clock to move on")
    second, _ = create(api)
    assert listed_ids(api, startedAfter=started(first)) == [second, first]
    assert listed_ids(api, startedAfter=started(second)) == [second]
    elsewhere = datetime.fromisoformat(started(second)).astimezone(timezone(timedelta(hours=5.5)))
    assert sdk_list(started_after=elsewhere) == [[second]]


def test_a_page_holds_at_most_100(api, sdk_list):
    ids = [create(api)[0] for _ in range(103)][::-1]
    assert sdk_list() == [ids[:100], ids[100:]]


def test_paging_neither_skips_nor_repeats_when_sandboxes_come_and_go(api):
    ids = [create(api)[0] for _ in range(4)]
    first_page = api.get("/v2/sandboxes?limit=2")
    api.delete(f"/sandboxes/{ids[2]}").expect(204)
    create(api)
    assert listed_ids(api, nextToken=first_page.headers["X-Next-Token"]) == [ids[1], ids[0]]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("limit", "0"),
        ("limit", "many"),
        ("order", "sideways"),
        ("state", "dreaming"),
        ("startedAfter", "yesterday"),
        ("nextToken", "!!"),
        ("metadata", "no-equals-sign"),
    ],
)
def test_a_bad_query_is_refused_by_name(server, name, value):
    assert name in refusal(server.api.get("/v2/sandboxes", query={name: value}), 400)
