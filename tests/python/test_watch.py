"""Watching a directory: by polling, as the synchronous SDK does, and as a stream."""

import asyncio

import pytest
from e2b import AsyncSandbox, FileNotFoundException, InvalidArgumentException
from helpers import FILESYSTEM, count_processes, rpc_refusal, sh
from waiting import PATIENCE_S, wait_for


def changes(watch):
    return [(event.type.value, event.name) for event in watch.get_new_events()]


def test_a_new_upload_is_exactly_three_events_and_a_poll_drains_them(sandbox):
    watch = sandbox.files.watch_dir("/work")
    sandbox.files.write("/work/note", "text")
    assert changes(watch) == [("create", "note"), ("chmod", "note"), ("write", "note")]
    assert changes(watch) == []


def test_each_kind_of_change_is_reported(sandbox):
    watch = sandbox.files.watch_dir("/work")
    sh(sandbox, "cd /work; echo x > a; chmod 600 a; mv a b; rm b")
    assert changes(watch) == [
        ("create", "a"),
        ("write", "a"),
        ("chmod", "a"),
        ("rename", "a"),
        ("create", "b"),
        ("remove", "b"),
    ]


def test_only_a_recursive_watch_sees_into_subdirectories_old_and_new(sandbox):
    sandbox.files.make_dir("/work/old")
    flat = sandbox.files.watch_dir("/work")
    deep = sandbox.files.watch_dir("/work", recursive=True)
    sandbox.files.write("/work/old/a", "text")
    sandbox.files.write("/work/new/er/b", "text")
    assert {name for _, name in changes(flat)} == {"new"}
    seen = changes(deep)
    assert {("write", "old/a"), ("write", "new/er/b")} <= set(seen)
    created = [name for kind, name in seen if kind == "create"]
    assert created == ["old/a", "new", "new/er", "new/er/b"]


def test_a_renamed_subdirectory_is_reported_by_its_new_name(sandbox):
    sandbox.files.make_dir("/work/before")
    watch = sandbox.files.watch_dir("/work", recursive=True)
    sandbox.files.rename("/work/before", "/work/after")
    assert changes(watch) == [("rename", "before"), ("create", "after")]
    sh(sandbox, "mkdir /work/after/inner")
    assert changes(watch) == [("create", "after/inner")]


def test_an_entry_comes_only_on_request_and_never_with_a_removal(sandbox):
    bare = sandbox.files.watch_dir("/work")
    full = sandbox.files.watch_dir("/work", include_entry=True)
    sandbox.files.make_dir("/work/dir")
    assert [event.entry for event in bare.get_new_events()] == [None, None]
    assert full.get_new_events()[0].entry.path == "/work/dir"
    sandbox.files.remove("/work/dir")
    assert [event.entry for event in full.get_new_events()] == [None]


def test_only_a_directory_can_be_watched(sandbox, envd):
    with pytest.raises(FileNotFoundException):
        sandbox.files.watch_dir("/missing")
    with pytest.raises(InvalidArgumentException):
        sandbox.files.watch_dir("/etc/hosts")
    for path, code in {"/missing": "not_found", "/etc/hosts": "invalid_argument"}.items():
        assert envd.stream(FILESYSTEM + "WatchDir", {"path": path}).finish() == code


def test_a_removed_watcher_is_not_found(envd):
    watcher = envd.post(FILESYSTEM + "CreateWatcher", {"path": "/work"}).expect(200)
    assert envd.post(FILESYSTEM + "RemoveWatcher", watcher).expect(200) == {}
    for method in ("GetWatcherEvents", "RemoveWatcher"):
        assert rpc_refusal(envd.post(FILESYSTEM + method, watcher)) == "not_found"


def test_watchers_are_capped_and_a_removed_one_makes_room(envd):
    def watch():
        return envd.post(FILESYSTEM + "CreateWatcher", {"path": "/work"})

    watchers = [watch().expect(200) for _ in range(64)]
    assert rpc_refusal(watch()) == "resource_exhausted"
    envd.post(FILESYSTEM + "RemoveWatcher", watchers[0]).expect(200)
    watch().expect(200)


def test_the_async_sdk_gets_events_as_a_stream(sandbox):
    async def first_write():
        box = await AsyncSandbox.connect(sandbox.sandbox_id)
        events = asyncio.Queue()
        watch = await box.files.watch_dir(
            "/work", events.put_nowait, recursive=True, include_entry=True
        )
        await box.files.write("/work/new/note", "text")
        while (event := await events.get()).type.value != "write":
            continue
        await watch.stop()
        return event

    event = asyncio.run(asyncio.wait_for(first_write(), PATIENCE_S))
    assert (event.name, event.entry.size) == ("new/note", 4)


def test_a_stream_starts_reports_keeps_alive_and_meets_its_deadline(sandbox, envd):
    headers = {"Keepalive-Ping-Interval": "1", "Connect-Timeout-Ms": "2500"}
    stream = envd.stream(FILESYSTEM + "WatchDir", {"path": "/work"}, headers)
    assert next(stream) == {"start": {}}
    sh(sandbox, "mkdir /work/dir")
    messages = list(stream)
    assert {"filesystem": {"name": "dir", "type": "EVENT_TYPE_CREATE"}} in messages
    assert {"keepalive": {}} in messages
    assert stream.finish() == "deadline_exceeded"


def test_a_watch_ends_when_its_client_leaves(sandbox, envd):
    with envd.stream(FILESYSTEM + "WatchDir", {"path": "/work"}) as stream:
        next(stream)
        assert count_processes(sandbox, "hutch-files") == 1
    wait_for(lambda: count_processes(sandbox, "hutch-files") == 0, "the watch to end")
