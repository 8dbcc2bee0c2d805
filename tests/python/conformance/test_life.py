"""A sandbox's end, its pauses, and the server's restarts."""

import pytest
from e2b import NotFoundException, SandboxException
from helpers import listed_ids, pause, reasons_for_ending, refusal, sh, wait_for_state
from waiting import wait_for

from .world import is_alive


def test_nothing_works_after_a_kill(world):
    sandbox = world.create()
    sandbox.files.write("file", "text")
    assert sandbox.is_running()
    assert sandbox.kill()
    assert not sandbox.is_running()
    assert not sandbox.kill()
    for act in (
        lambda: sh(sandbox, "true"),
        lambda: sandbox.files.read("file"),
        lambda: sandbox.files.write("file", "text"),
    ):
        with pytest.raises(SandboxException):
            act()
    with pytest.raises(NotFoundException):
        world.connect(sandbox.sandbox_id)


def test_a_sandbox_ends_at_its_deadline(world):
    sandbox = world.create()
    sandbox.set_timeout(1)
    wait_for(lambda: sandbox.sandbox_id in reasons_for_ending(world.api), "it to expire")
    assert reasons_for_ending(world.api)[sandbox.sandbox_id] == "expired"
    assert sandbox.sandbox_id not in listed_ids(world.api)
    assert not sandbox.is_running()


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_processes_and_files_outlive_the_server(world, sandbox, directory, how):
    script = "echo before >file; read word; echo $word"
    handle = sandbox.commands.run(script, cwd=directory, background=True, stdin=True, timeout=0)
    handle.disconnect()
    getattr(world.server, how)()
    world.server.start()

    again = world.connect(sandbox.sandbox_id)
    attached = again.commands.connect(handle.pid)
    again.commands.send_stdin(handle.pid, "after\n")
    assert attached.wait().stdout == "after\n"
    assert again.files.read(f"{directory}/file") == "before\n"
    assert sh(world.create(), "echo new") == "new"


@pytest.mark.parametrize(("feature", "kind"), [("pause", "full"), ("stop", "filesystem")])
def test_every_write_survives_pauses_of_a_kind_that_it_supports(world, feature, kind):
    made = world.try_create(autoPause=True, autoPauseMemory=kind == "full")
    if not world.supports(feature):
        assert f"the profile {world.profile} cannot pause" in refusal(made, 400)
        return

    sandbox = world.connect(made.expect(201)["sandboxID"])
    sleeper = sandbox.commands.run("sleep 600", background=True, timeout=0)
    sleeper.disconnect()
    for number in range(5):
        sh(sandbox, f"echo {number} >>writes")
        if number == 2:
            sandbox.set_timeout(1)
        else:
            pause(world.api, sandbox.sandbox_id, kind)
        wait_for_state(world.api, sandbox.sandbox_id, kind)
        if number == 3:
            world.server.restart()
        sandbox = world.connect(sandbox.sandbox_id)

    assert sandbox.files.read("writes").split() == ["0", "1", "2", "3", "4"]
    assert [each.pid for each in sandbox.commands.list()] == [sleeper.pid] * (kind == "full")
    assert kind != "full" or is_alive(sandbox, sleeper.pid)
