"""Many things at once. After each test the server must hold nothing that it did not hold before."""

import asyncio
import os
import time
from contextlib import suppress
from functools import partial
from http.client import IncompleteRead

import pytest
from e2b import AsyncSandbox
from helpers import (
    FILESYSTEM,
    OCTET_STREAM,
    PROCESS,
    at_once,
    collect,
    create,
    epoch,
    is_running,
    listed_ids,
    new_key,
    output,
    start,
)
from raw import STREAM_HEADERS, frame
from waiting import wait_for

pytestmark = pytest.mark.concurrent


@pytest.fixture
def busy(victim):
    yield victim
    wait_for(lambda: victim.server.records() == {victim.id}, "the test's sandboxes to go")
    assert listed_ids(victim.api) == [victim.id]


def test_whole_lives_side_by_side_never_mix(busy):
    def live():
        sandbox_id, envd = create(busy.api)
        envd.post("/files?path=id", body=sandbox_id.encode(), headers=OCTET_STREAM).expect(200)
        assert output(envd, "cat id; echo -$E2B_SANDBOX_ID") == f"{sandbox_id}-{sandbox_id}"
        assert sandbox_id in listed_ids(busy.api)
        busy.api.delete(f"/sandboxes/{sandbox_id}").expect(204)
        assert not is_running(envd)
        return sandbox_id

    lives = at_once([lambda: [live() for _ in range(4)]] * 16)
    assert len({sandbox_id for ids in lives for sandbox_id in ids}) == 64


def test_commands_and_transfers_in_one_sandbox_never_mix(busy):
    def work():
        name, data = os.urandom(8).hex(), os.urandom(200_000)
        busy.envd.post(f"/files?path={name}", body=data, headers=OCTET_STREAM).expect(200)
        assert collect(start(busy.envd, f"cat {name}")[1])["stdout"] == data
        assert busy.envd.get(f"/files?path={name}").body == data
        busy.envd.post(FILESYSTEM + "Remove", {"path": name}).expect(200)

    at_once([work] * 64)
    assert output(busy.envd, "ls") == ""


def test_uploads_may_race_to_make_the_same_directories(busy):
    def upload(number):
        path = f"/files?path=/work/a/b/c/{number}"
        return busy.envd.post(path, body=b"x", headers=OCTET_STREAM).status

    assert set(at_once([partial(upload, number) for number in range(24)])) == {200}
    assert output(busy.envd, "ls /work/a/b/c | wc -l") == "24"


def test_exactly_one_of_many_kills_succeeds(busy):
    for _ in range(5):
        kill = partial(busy.api.delete, f"/sandboxes/{create(busy.api)[0]}")
        assert sorted(reply.status for reply in at_once([kill] * 8)) == [204] + [404] * 7


def test_one_idempotency_key_makes_one_sandbox(busy):
    for attempt in range(5):
        keyed = busy.api.with_headers({"Idempotency-Key": f"race-{attempt}"})
        replies = at_once([partial(keyed.post, "/v2/sandboxes", {"templateID": "base"})] * 8)
        (sandbox_id,) = {reply.json()["sandboxID"] for reply in replies if reply.status == 201}
        for reply in replies:
            assert (
                reply.status == 201 or reply.expect(409)["error_code"] == "idempotency_in_progress"
            )
        assert listed_ids(busy.api) == [sandbox_id, busy.id]
        busy.api.delete(f"/sandboxes/{sandbox_id}").expect(204)


def until_gone(request, fine, gone):
    """Repeats a request until its sandbox has gone. A dropped connection says the same."""
    with suppress(ConnectionError, IncompleteRead):
        while (reply := request()).status == fine:
            continue
        assert reply.status == gone, reply


def hammer(api, sandbox_id, envd):
    command = frame({"process": {"cmd": "true"}})
    data_plane = [
        partial(envd.post, PROCESS + "Start", body=command, headers=STREAM_HEADERS),
        partial(envd.post, FILESYSTEM + "ListDir", {"path": "/etc"}),
        partial(envd.post, "/files?path=a", body=bytes(100_000), headers=OCTET_STREAM),
        partial(envd.get, "/files?path=/bin/bash"),
    ]
    jobs = [partial(until_gone, request, 200, 502) for request in data_plane]
    return [*jobs, partial(until_gone, partial(api.get, f"/sandboxes/{sandbox_id}"), 200, 404)]


def test_requests_that_a_kill_overtakes_end_as_not_found(busy):
    def kill(sandbox_id, envd):
        output(envd, "sleep 0.02")
        busy.api.delete(f"/sandboxes/{sandbox_id}").expect(204)

    for _ in range(15):
        made = create(busy.api)
        at_once([*hammer(busy.api, *made), partial(kill, *made)])


def test_requests_that_an_expiry_overtakes_end_as_not_found(busy):
    made = [create(busy.api, timeout=1) for _ in range(4)]
    at_once([job for sandbox in made for job in hammer(busy.api, *sandbox)])


def test_an_extension_that_races_the_deadline_either_holds_or_is_refused(busy):
    def race(offset_s):
        sandbox_id, envd = create(busy.api, timeout=1)
        detail = busy.api.get(f"/sandboxes/{sandbox_id}").expect(200)
        time.sleep(max(0, epoch(detail["endAt"]) + offset_s - time.time()))
        status = busy.api.post(f"/sandboxes/{sandbox_id}/timeout", {"timeout": 300}).status
        return sandbox_id, envd, status

    results = at_once([partial(race, step / 500) for step in range(-10, 10)])
    _, later = create(busy.api, timeout=1)
    wait_for(lambda: not is_running(later), "a later deadline to pass")
    for sandbox_id, envd, status in results:
        assert (status, is_running(envd)) in [(204, True), (404, False)]
        busy.api.delete(f"/sandboxes/{sandbox_id}")


def test_keys_come_and_go_while_others_are_in_use(busy):
    def rotate():
        for _ in range(8):
            made = new_key(busy.server, "rotating")
            client = busy.api.with_key(made["key"])
            sandbox_id, _ = create(client)
            assert listed_ids(client) == [sandbox_id]
            client.delete(f"/sandboxes/{sandbox_id}").expect(204)
            busy.server.operator.delete(f"/v1/keys/{made['id']}").expect(204)
            client.get("/v2/sandboxes").expect(401)

    def steady():
        for _ in range(30):
            assert listed_ids(busy.api) == [busy.id]
            busy.api.post(f"/sandboxes/{busy.id}/timeout", {"timeout": 300}).expect(204)

    at_once([rotate, steady] * 4)
    assert len(busy.server.operator.get("/v1/keys").expect(200)) == 2


def test_the_async_sdk_runs_many_sandboxes_at_once(server):
    async def live(number):
        async with await AsyncSandbox.create(envs={"NUMBER": str(number)}) as sandbox:
            runs = [sandbox.commands.run(f"echo $((NUMBER * {factor}))") for factor in (1, 2, 3)]
            return [int(result.stdout) for result in await asyncio.gather(*runs)]

    async def all_lives():
        return await asyncio.gather(*map(live, range(20)))

    assert asyncio.run(all_lives()) == [[n, 2 * n, 3 * n] for n in range(20)]
