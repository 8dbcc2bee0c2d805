"""A sandbox's use of CPU, memory and disk."""

import time
from datetime import timedelta

import pytest
from helpers import MIB, create, output, pause, python_command, refusal, resume, sh
from waiting import wait_for


def samples(api, sandbox_id, **query):
    return api.get(f"/sandboxes/{sandbox_id}/metrics", query=query).expect(200)


def test_metrics_rise_and_fall_with_the_load(make_sandbox):
    sandbox = make_sandbox(cpu_count=1, memory_mb=256, metadata={"hutch.disk_mb": "128"})

    def latest():
        sample = sandbox.get_metrics()[-1]
        return sample.cpu_used_pct, sample.mem_used / MIB, sample.disk_used / MIB

    def is_loaded():
        cpu, memory, disk = latest()
        return 3 < cpu <= 100 and 100 < memory < 256 and 40 <= disk < 100

    def is_idle():
        cpu, memory, disk = latest()
        return cpu < 1 and memory < 40 and disk < 20

    first = sandbox.get_metrics()[0]
    assert (first.cpu_count, first.mem_total, first.disk_total) == (1, 256 * MIB, 128 * MIB)
    assert first.mem_used < 40 * MIB and first.disk_used < 20 * MIB

    sh(sandbox, "head -c 40M /dev/urandom > ballast")
    hog = python_command("held = b'x' * (100 << 20)\nwhile True: pass")
    load = sandbox.commands.run(hog, background=True)
    wait_for(is_loaded, "the metrics to show the load")
    load.kill()
    sh(sandbox, "rm ballast")
    sandbox.pause()  # The pool's counts are exact once it has been synced.
    sandbox.connect()
    wait_for(is_idle, "the metrics to fall")


def test_the_directory_driver_measures_its_disks_too(make_server):
    server = make_server(storage={"driver": "directory"})
    sandbox_id, envd = create(server.api)
    output(envd, "head -c 20M /dev/urandom > ballast; ln ballast counted-once")
    assert samples(server.api, sandbox_id)[-1]["diskUsed"] == pytest.approx(20 * MIB, abs=MIB)


def test_a_window_selects_samples_and_includes_its_ends(server, sandbox):
    wait_for(lambda: len(sandbox.get_metrics()) >= 2, "a second sample")
    sandbox.pause()
    first, *_, last = everything = samples(server.api, sandbox.sandbox_id)
    assert first["timestampUnix"] < last["timestampUnix"] <= time.time()
    assert samples(server.api, sandbox.sandbox_id, end=first["timestampUnix"]) == [first]
    assert samples(server.api, sandbox.sandbox_id, start=last["timestampUnix"]) == [last]

    started, hour = sandbox.get_info().started_at, timedelta(hours=1)
    assert len(sandbox.get_metrics(start=started - hour, end=started + hour)) == len(everything)
    assert sandbox.get_metrics(start=started - 2 * hour, end=started - hour) == []
    for bad in ("start=-1", "end=soon"):
        reply = server.api.get(f"/sandboxes/{sandbox.sandbox_id}/metrics?{bad}")
        assert bad.split("=")[0] in refusal(reply, 400)


def test_samples_outlast_a_pause_and_go_on_after_it(api):
    sandbox_id, _ = create(api)
    before = samples(api, sandbox_id)
    pause(api, sandbox_id, "filesystem")
    assert samples(api, sandbox_id) == before
    resume(api, sandbox_id)
    wait_for(lambda: len(samples(api, sandbox_id)) > len(before), "another sample")
    assert samples(api, sandbox_id)[: len(before)] == before


def test_an_active_sandbox_is_sampled_with_nobody_asking(api):
    sandbox_id, envd = create(api)
    output(envd, "sleep 7")
    pause(api, sandbox_id)  # Asking now takes no sample.
    assert samples(api, sandbox_id)
