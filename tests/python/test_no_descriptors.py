"""A gateway or a warden that can open no more files, as when the whole host has run out."""

import os
import signal
from contextlib import ExitStack

import pytest
from helpers import (
    collect,
    create,
    host_pids,
    idle_footprint,
    listed_ids,
    output,
    python_command,
    refusal,
    resume,
    start,
    state_of,
    try_create,
    wait_for_footprint,
    wait_until_removed,
)
from pressure import Bystander, check_a_whole_life, check_calm, is_asleep, leaving, short
from private_network import private_network
from raw import read_reply, read_response
from waiting import wait_for


def check_outcome(reply, success):
    """Whether it succeeded. If not, it must say that it is worth trying again."""
    if reply.status != success:
        refusal(reply, 503)
        assert reply.headers["Retry-After"]
    return reply.status == success


each_program = pytest.mark.parametrize("program", ["gateway", "warden"])


def test_with_none_left_streams_go_on_and_new_clients_are_told_to_try_again(victim):
    _, stream = start(victim.envd, "sleep 600; echo heard")
    wait_for(lambda: "sleep" in host_pids(victim.id), "the command to start")
    with stream, leaving(victim.server.pid, 0), ExitStack() as stack:
        clients = [stack.enter_context(victim.api.socket()) for _ in range(20)]
        for client in clients:
            client.sendall(victim.envd.head("GET", "/files?path=/etc/passwd"))
        for client in clients:
            assert not check_outcome(read_reply(read_response(client)), 200)
        check_calm(victim.server)
        os.kill(host_pids(victim.id)["sleep"], signal.SIGKILL)
        assert collect(stream)["stdout"] == b"heard\n"


def test_idle_connections_give_up_their_descriptors(victim):
    with short(victim.server, "gateway", 20), ExitStack() as stack:
        clients = [stack.enter_context(victim.api.socket()) for _ in range(60)]
        assert clients[0].recv(1) == b""
        wait_for(lambda: victim.envd.get("/files?path=/etc/passwd").status == 200, "an answer")
        assert output(victim.envd, "echo served") == "served"


def test_sandboxes_answer_while_the_warden_has_none_and_a_kill_is_finished_later(own):
    bystander, doomed = Bystander(own.api), Bystander(own.api)
    with short(own, "warden", 0):
        for _ in range(5):
            assert not check_outcome(try_create(own.api), 201)
            bystander.check()
        check_outcome(own.api.delete(f"/sandboxes/{doomed.id}"), 204)
        assert listed_ids(own.api) == [bystander.id]
        check_calm(own)
    wait_until_removed(own, doomed.id)
    check_a_whole_life(own.api)


@each_program
def test_whichever_step_runs_out_nothing_is_lost_or_left_behind(own, program):
    """One more descriptor is allowed each time, until all that is tried succeeds."""
    bystander = Bystander(own.api)
    path = f"/sandboxes/{bystander.id}"
    level = idle_footprint(own)
    records, disks = own.records(), own.disks()

    def forked(reply):
        return check_outcome(reply, 201) and "sandbox" in reply.json()[0]

    for room in range(64):
        bystander.check()
        doomed = Bystander(own.api)
        with short(own, program, room):
            done = [
                check_outcome(try_create(own.api), 201),
                forked(own.api.post(f"{path}/fork", {})),
                check_outcome(own.api.post(f"{path}/pause", {"memory": room % 2 == 0}), 204),
                own.api.post(f"/v2{path}/connect", {}).status == 201,
                check_outcome(own.api.delete(f"/sandboxes/{doomed.id}"), 204),
            ]
        if state_of(own.api, bystander.id) != "running":
            resume(own.api, bystander.id)
        for sandbox_id in set(listed_ids(own.api)) - {bystander.id}:
            own.api.delete(f"/sandboxes/{sandbox_id}").expect(204)
        wait_until_removed(own, doomed.id)
        if all(done):
            break
    assert all(done) and room > 2
    bystander.check()
    wait_for(lambda: (own.records(), own.disks()) == (records, disks), "the rest to be removed")
    wait_for_footprint(own, level)


# Connects to the resolver, which is the gateway itself, once it is signalled. It is then
# hung up on, for a question that is too long.
ASK_RESOLVER = python_command("""
    import signal, socket
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    print(flush=True)
    signal.sigwait([signal.SIGUSR1])
    with socket.create_connection(("192.0.0.1", 53)) as connection:
        print(flush=True)
        connection.sendall(b"\\xff\\xff")
        assert connection.recv(1) == b""
""")


def test_a_sandboxs_connection_waits_quietly_until_it_can_be_taken(make_server):
    with private_network():
        server = make_server()
        sandbox_id, envd = create(server.api)
        _, stream = start(envd, f"exec {ASK_RESOLVER}")
        with stream:
            next(stream)
            threads = len(os.listdir(f"/proc/{server.pid}/task"))
            with leaving(server.pid, 0):
                os.kill(host_pids(sandbox_id)["python3"], signal.SIGUSR1)
                next(stream)
                wait_for(lambda: is_asleep(server.pid), "the gateway to come to rest")
                assert len(os.listdir(f"/proc/{server.pid}/task")) > threads, "it gave up first"
            assert collect(stream)["end"]["status"] == "exit status 0"
        server.api.delete(f"/sandboxes/{sandbox_id}").expect(204)
