"""Sandboxes that are made ahead of need."""

import os
import signal
from functools import partial

import pytest
from helpers import (
    at_once,
    create,
    fork,
    host_pids,
    listed_ids,
    output,
    pause,
    refusal,
    resume,
    tenant,
    traces,
    try_create,
)
from server import children
from template_fixtures import Maker
from waiting import wait_for

pytest_plugins = ["cli_fixtures", "template_fixtures"]

SMALL = {"hutch.memory_mb": "64"}
HOG = "python3 -c 'bytearray(200 << 20)' 2>/dev/null && echo fits || echo killed"


def wait_for_spares(server, count):
    """Their ids, once there are so many and the warden has finished with them."""

    def settled():
        found = server.records() - set(listed_ids(server.api))
        started = all("hutch-guest" in host_pids(spare) for spare in found)
        working = children(server.warden_pid, "hutch-warden")
        return len(found) == count and started and not working and [found]

    return wait_for(settled, f"{count} spares")[0]


def test_a_create_takes_a_spare_that_is_whole_and_was_nobodys(make_server):
    server = make_server(spares=4)
    first_id, first = create(server.api, envVars={"OWNER": "first"})
    output(first, "echo secret > ~/note")
    (spare,) = wait_for_spares(server, 1)
    refusal(server.api.get(f"/sandboxes/{spare}"), 404)

    other = tenant(server, "other")
    second_id, second = create(other, envVars={"COLOUR": "red"})
    assert second_id == spare
    assert (listed_ids(server.api), listed_ids(other)) == ([first_id], [spare])
    assert output(second, "ls ~; echo $OWNER $COLOUR $E2B_SANDBOX_ID") == f"red {spare}"

    output(second, "echo kept > ~/note")
    pause(other, spare, "filesystem")
    server.restart()
    resume(other, spare)
    assert output(second, "cat ~/note") == "kept"


def test_a_spare_goes_only_to_a_create_that_would_have_made_the_same(make_server):
    server = make_server(spares=4)
    source_id, source = create(server.api)
    output(source, "echo copied > ~/note")
    (usual,) = wait_for_spares(server, 1)

    ((_, copy),) = fork(server.api, source_id)
    assert output(copy, "cat ~/note") == "copied"
    create(server.api, metadata=SMALL)
    (small,) = wait_for_spares(server, 2) - {usual}

    for expected, metadata, outcome in (usual, {}, "fits"), (small, SMALL, "killed"):
        sandbox_id, envd = create(server.api, metadata=metadata)
        assert (sandbox_id, output(envd, HOG)) == (expected, outcome)


@pytest.mark.concurrent
def test_each_is_used_once_and_the_stock_has_a_cap(make_server):
    server = make_server(spares=3)
    at_once([partial(create, server.api)] * 8)
    create(server.api, metadata=SMALL)
    for memory_mb in 65, 66, 67:
        create(server.api, metadata={"hutch.memory_mb": str(memory_mb)})
    wait_for_spares(server, 3)

    made = at_once([partial(create, server.api, metadata={"hutch.memory_mb": "67"})] * 8)
    assert len({sandbox_id for sandbox_id, _ in made}) == 8
    assert [output(envd, "echo x >> ~/uses; cat ~/uses") for _, envd in made] == ["x"] * 8
    wait_for_spares(server, 3)


def test_a_spare_that_has_died_is_passed_over(make_server):
    server = make_server(spares=4)
    create(server.api)
    (spare,) = wait_for_spares(server, 1)
    guest = host_pids(spare)["hutch-guest"]
    os.kill(guest, signal.SIGKILL)
    wait_for(lambda: not os.path.exists(f"/proc/{guest}"), "the guest to die")

    sandbox_id, envd = create(server.api)
    assert sandbox_id != spare
    assert output(envd, "echo alive") == "alive"


def test_spares_are_no_way_round_admission_or_the_reserve(make_server):
    storage = {"pool_gb": 1, "reserve_mb": 700}
    server = make_server(spares=4, storage=storage, admission={"sandboxes": 2})
    _, hog = create(server.api)
    wait_for_spares(server, 1)
    second_id, _ = create(server.api)
    wait_for_spares(server, 1)
    assert "admission.sandboxes" in refusal(try_create(server.api), 503)

    server.api.delete(f"/sandboxes/{second_id}").expect(204)
    wait_for_spares(server, 1)
    output(hog, "fallocate -l 400M ballast")
    assert "storage.pool_gb" in refusal(try_create(server.api), 507)


def test_neither_a_stop_nor_a_crash_leaves_a_spare_behind(make_server):
    server = make_server(spares=4)
    kept = {create(server.api)[0]}
    wait_for_spares(server, 1)
    server.stop()
    assert server.records() == kept

    server.start()
    kept.add(create(server.api)[0])
    (spare,) = wait_for_spares(server, 1)
    server.kill()
    server.start()
    wait_for(lambda: not traces(server, spare), "the spare to be swept")
    assert server.records() == kept


def test_a_template_has_spares_of_its_own_which_go_with_it(build_world, hutch, tmp_path):
    with build_world.hutch(spares=4) as server:
        maker = Maker(server, hutch, tmp_path)
        maker.build(maker.base().run_cmd("echo built >/word", user="root"))
        assert maker.sh("cat /word") == "built"
        (spare,) = wait_for_spares(server, 1)

        assert maker.sh("cat /word 2>/dev/null || echo none", "base") == "none"
        assert maker.sh("cat /word; echo $E2B_SANDBOX_ID").split() == ["built", spare]
        wait_for_spares(server, 2)
        maker.erase()
        wait_for_spares(server, 1)
