"""The storage pool and the directory driver."""

import pytest
from helpers import (
    MIB,
    create,
    is_running,
    listed_ids,
    output,
    refusal,
    refused_start,
    try_create,
    wait_until_removed,
)
from waiting import wait_for

DIRECTORY = {"driver": "directory"}


def test_low_storage_refuses_creates_before_writes_fail_and_recovers(make_server):
    server = make_server(storage={"pool_gb": 1, "reserve_mb": 700})
    hog_id, hog = create(server.api)
    bystander_id, bystander = create(server.api)
    output(hog, "fallocate -l 400M ballast")

    assert "storage.pool_gb" in refusal(try_create(server.api), 507)
    assert set(listed_ids(server.api)) == server.records() == {hog_id, bystander_id}
    assert output(bystander, "head -c 10M /dev/zero > note && stat -c %s note") == str(10 * MIB)

    server.api.delete(f"/sandboxes/{hog_id}").expect(204)
    wait_for(lambda: try_create(server.api).status == 201, "the space to come back")


def test_one_sandbox_alone_cannot_fill_the_pool(make_server):
    server = make_server(storage={"pool_gb": 1, "reserve_mb": 512})
    (_, hog), (_, bystander) = create(server.api), create(server.api)
    fill = "for n in $(seq 40); do fallocate -l 32M $n 2>&1 || break; done"
    assert "quota exceeded" in output(hog, fill)
    assert output(bystander, "head -c 50M /dev/zero > note && stat -c %s note") == str(50 * MIB)


def test_the_pool_is_preallocated_and_grows_under_running_sandboxes(make_server):
    server = make_server(storage={"pool_gb": 1, "reserve_mb": 128})
    _, earlier = create(server.api)
    output(earlier, "echo kept > note && ! fallocate -l 1200M big && rm big")

    server.settings["storage"] = {"pool_gb": 3}
    server.restart()
    assert (server.state / "pool.img").stat().st_blocks * 512 >= 3 * 1024 * MIB
    assert output(earlier, "cat note") == "kept"
    assert output(create(server.api)[1], "fallocate -l 1200M big && echo fits") == "fits"


@pytest.mark.parametrize(
    ("storage", "named"),
    [({"pool_gb": 1}, "shrink"), ({"pool_gb": 60000}, "pool_gb"), (DIRECTORY, "pool.img")],
    ids=["smaller", "larger than the host", "another driver"],
)
def test_a_change_that_the_pool_cannot_follow_is_refused(make_server, storage, named):
    server = make_server(storage={"pool_gb": 2})
    server.stop()
    server.settings["storage"] = storage
    assert named in refused_start(server)
    assert (server.state / "pool.img").stat().st_size == 2 * 1024 * MIB


def test_the_directory_driver_runs_adopts_and_removes_sandboxes(make_server):
    server = make_server(storage=DIRECTORY)
    sandbox_id, envd = create(server.api)
    output(envd, "echo kept > note; sudo mv /etc/apt /etc/moved; mkdir -m 0 closed")
    assert not (server.state / "pool.img").exists()
    assert (server.state / "disks" / sandbox_id / "upper/home/user/note").read_text() == "kept\n"

    server.kill()
    server.start()
    assert output(envd, "cat note") == "kept"
    server.api.delete(f"/sandboxes/{sandbox_id}").expect(204)
    wait_until_removed(server, sandbox_id)


def test_removing_a_directory_disk_follows_no_link_out_of_it(make_server):
    server = make_server(storage=DIRECTORY)
    outside = server.directory / "outside"
    outside.mkdir()
    (outside / "precious").touch()
    sandbox_id, envd = create(server.api)
    output(envd, f"ln -s {outside} link; mkdir -p $(printf 'deep/%.0s' $(seq 300))")
    server.api.delete(f"/sandboxes/{sandbox_id}").expect(204)
    wait_until_removed(server, sandbox_id)
    assert (outside / "precious").exists()


def test_the_directory_driver_ends_a_sandbox_that_is_over_its_quota(make_server):
    server = make_server(storage=DIRECTORY, defaults={"disk_mb": 32})
    (_, modest), (greedy_id, greedy) = create(server.api), create(server.api)
    output(modest, "fallocate -l 16M ballast")
    output(greedy, "(sleep 0.3; fallocate -l 64M ballast) > /dev/null 2>&1 &")
    wait_until_removed(server, greedy_id)
    assert is_running(modest)
    assert greedy_id in server.log()


def test_the_directory_driver_keeps_the_reserve_too(make_server):
    server = make_server(storage=DIRECTORY | {"reserve_mb": 100_000_000})
    assert "reserve" in refusal(try_create(server.api), 507)
