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
from pressure import short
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
def test_each_is_used_once(make_server):
    server = make_server(spares=3)
    create(server.api)
    (spare,) = wait_for_spares(server, 1)

    made = dict(at_once([partial(create, server.api)] * 8))
    assert len(made) == 8 and spare in made
    assert [output(envd, "echo x >> ~/uses; cat ~/uses") for envd in made.values()] == ["x"] * 8


@pytest.mark.parametrize(("spares", "open_files", "cap"), [(2, 1024, 2), (32, 6 * 64, 6)])
def test_the_oldest_makes_way_at_the_cap(make_server, spares, open_files, cap):
    server = make_server(spares=spares, start=False)
    server.launcher = ["prlimit", f"--nofile={open_files}"]
    server.start()
    stock = []
    for kind in range(cap):
        create(server.api, metadata={"hutch.memory_mb": str(64 + kind)})
        stock += wait_for_spares(server, kind + 1) - {*stock}

    create(server.api)
    wait_for(lambda: not traces(server, stock[0]), "the oldest to be removed")
    assert wait_for_spares(server, cap) > {*stock[1:]}


def make_dead_spare(server):
    create(server.api)
    (spare,) = wait_for_spares(server, 1)
    guest = host_pids(spare)["hutch-guest"]
    os.kill(guest, signal.SIGKILL)
    wait_for(lambda: not os.path.exists(f"/proc/{guest}"), "the guest to die")
    return spare


def test_a_spare_that_has_died_is_passed_over_and_removed(make_server):
    server = make_server(spares=4)
    spare = make_dead_spare(server)
    sandbox_id, envd = create(server.api)
    assert sandbox_id != spare
    assert output(envd, "echo alive") == "alive"
    wait_for(lambda: not traces(server, spare), "the spare to be removed")


def test_a_spare_that_cannot_be_removed_yet_is_not_forgotten(make_server):
    server = make_server(spares=4)
    spare = make_dead_spare(server)
    with short(server, "warden", 0):
        refusal(try_create(server.api), 503)
        wait_for(lambda: server.log().count("be tried again") > 1, "removals to keep failing")
        assert traces(server, spare)
    wait_for(lambda: not traces(server, spare), "the spare to be removed")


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


def test_a_rebuilt_template_does_not_get_the_old_ones_spare(build_world, hutch, tmp_path):
    with build_world.hutch(spares=4) as server:
        maker = Maker(server, hutch, tmp_path)
        maker.build(maker.base().run_cmd("echo old >/word", user="root"))
        assert maker.sh("cat /word") == "old"
        (spare,) = wait_for_spares(server, 1)

        maker.build(maker.base().run_cmd("echo new >/word", user="root"))
        word, sandbox_id = maker.sh("cat /word; echo $E2B_SANDBOX_ID").split()
        assert word == "new" and sandbox_id != spare
