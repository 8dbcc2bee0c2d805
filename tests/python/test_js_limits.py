"""What holds a script in, and what becomes of the server when one misbehaves."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import at_once, idle_footprint, status_field, tenant, wait_for_footprint
from js_fixtures import (
    Conversation,
    actions,
    busy_worker,
    error_of,
    execute,
    publish,
    result_of,
    tool,
    workers,
)
from server import Server, children
from waiting import wait_for

ASK = [{"name": "ask", "description": "", "schema": {}}]


@pytest.fixture(scope="module")
def strict_server():
    with Server(js={"memory_mb": 32, "deadline_s": 4, "calls": 50, "at_once": 4}) as server:
        yield server


@pytest.fixture
def strict(strict_server):
    """After the test it must still work, and have leaked no thread, descriptor or process."""
    level = idle_footprint(strict_server)
    yield strict_server
    assert result_of(strict_server.api, "return 'unharmed'") == "unharmed"
    wait_for_footprint(strict_server, level)
    wait_for(lambda: len(workers(strict_server)) == 2, "only the spares to be left")


@pytest.mark.parametrize(
    "code",
    [
        "for (;;);",
        "/(a+)+$/.test('a'.repeat(60) + 'b')",
        "for (;;) try { for (;;); } catch {}",
        "for (;;) await 1",
        "await new Promise(() => {})",
        "tools.search({}); for (;;);",
        "for (;;) console.log('noise')",
        "return { toJSON() { for (;;); } }",
    ],
)
def test_whatever_runs_away_is_stopped_with_its_logs_kept(strict, code):
    outcome = execute(strict.api, f"console.log('begun'); {code}", timeout_ms=400)
    assert outcome["error"].startswith("QuickJS execution timed out after 400ms")
    assert outcome["logs"][0] == "[log] begun"


def test_the_timeout_waits_for_a_call_and_the_deadline_does_not(strict):
    code = "await tools.ask(); await tools.ask(); return 'not reached'"
    with Conversation(strict.api, "execute", code=code, tools=ASK, timeout_ms=1000) as run:
        first = run.read("call")
        assert "after 1200ms" in error_of(strict.api, "for (;;);", timeout_ms=1200)
        run.answer(first, result=1)
        second = run.read("call")
        assert run.read("cancel")["id"] == second["id"]
        assert "after 4000ms. That is the server's deadline" in run.read("result")["error"]


@pytest.mark.parametrize(
    "code",
    [
        "const all = []; for (;;) all.push({})",
        "globalThis.all = null; for (;;) all = [all]",
        "const all = []; for (;;) all.push(new Uint8Array(1e6))",
        "new ArrayBuffer(2 ** 30)",
    ],
)
def test_memory_is_limited(strict, code):
    assert error_of(strict.api, code).startswith("out of memory")


def test_garbage_does_not_count_against_it(strict):
    code = (
        "for (let i = 0; i < 300; i++) { const a = { b: new Uint8Array(1e6) }; a.a = a } return 1"
    )
    assert result_of(strict.api, code) == 1


@pytest.mark.parametrize("code", ["(function f() { f() })()", "JSON.parse('['.repeat(1e6))"])
def test_the_stack_is_limited(strict, code):
    assert "stack overflow" in error_of(strict.api, code)


def test_logs_are_limited(strict):
    logs = execute(strict.api, "for (let i = 0; i < 10005; i++) console.log(i)")["logs"]
    assert logs[-2:] == ["[log] 9999", "[warn] 5 more lines were dropped"]
    logs = execute(strict.api, "for (let i = 0; i < 20; i++) console.log('x'.repeat(2e5))")["logs"]
    assert logs[0].endswith("x... (100000 more characters)")
    assert logs[10:] == ["[warn] 10 more lines were dropped"]


def test_results_and_what_is_emitted_are_limited(api):
    assert len(result_of(api, "return 'x'.repeat(5e6)")) == 5_000_000
    assert "larger than 8 MiB" in error_of(api, "return 'x'.repeat(9e6)")
    assert "more than 16 MiB" in error_of(api, "for (;;) emit('x'.repeat(1e6))")


def test_calls_are_limited_even_if_failures_are_caught(strict):
    code = "for (let i = 0; i < COUNT; i++) try { await tools.search({}) } catch {} return 1"
    assert result_of(strict.api, code.replace("COUNT", "50")) == 1
    assert "more than 50 tool calls" in error_of(strict.api, code.replace("COUNT", "51"))


def test_a_worker_has_one_socket_and_nothing_of_the_servers(strict):
    def confined():
        filters = status_field(strict.pid, "Seccomp_filters")
        return [pid for pid in workers(strict) if status_field(pid, "Seccomp_filters") > filters]

    worker = Path(f"/proc/{wait_for(confined, 'a confined worker')[0]}")
    assert [os.readlink(fd)[:7] for fd in (worker / "fd").iterdir()] == ["socket:"]
    assert (worker / "environ").read_bytes() == b""
    assert os.readlink(worker / "cwd") == "/"
    assert status_field(worker.name, "Uid") == status_field(strict.pid, "Uid") != 0


@pytest.mark.concurrent
def test_a_crash_is_an_error_for_that_run_alone(strict):
    with (
        Conversation(strict.api, "execute", code="return tools.ask()", tools=ASK) as neighbour,
        ThreadPoolExecutor() as pool,
    ):
        doomed = pool.submit(execute, strict.api, "console.log('begun'); for (;;);")
        os.kill(busy_worker(strict), signal.SIGSEGV)
        assert "crashed" in doomed.result()["error"]
        assert doomed.result()["logs"] == ["[log] begun"]
        assert neighbour.finish(lambda _: 7)["result"] == {"ok": True, "data": 7}


def test_the_workers_parent_is_started_again(strict):
    (parent,) = children(strict.pid, "hutch-js")
    os.kill(parent, signal.SIGKILL)
    wait_for(lambda: not children(parent), "its workers to go")


def test_a_client_that_leaves_ends_its_script(server):
    with Conversation(server.api, "execute", code="for (;;);", tools=[]):
        worker = busy_worker(server)
    wait_for(lambda: worker not in workers(server), "the worker to go")


def test_no_worker_outlives_a_killed_server(own):
    with Conversation(own.api, "execute", code="for (;;);", tools=[]):
        stat = Path(f"/proc/{busy_worker(own)}/stat")
        os.kill(own.pid, signal.SIGKILL)
        own.wait()

    def is_gone():
        with suppress(FileNotFoundError, ProcessLookupError):
            return stat.read_text().split()[2] == "Z"
        return True

    wait_for(is_gone, "the worker to go")


@pytest.mark.concurrent
def test_a_burst_waits_its_turn(strict):
    jobs = [lambda i=i: result_of(strict.api, f"return {i}") for i in range(40)]
    assert at_once(jobs) == list(range(40))


def test_one_tenant_cannot_take_every_worker(strict):
    greedy = tenant(strict, "greedy")
    with (
        Conversation(greedy, "execute", code="await tools.ask()", tools=ASK) as first,
        Conversation(greedy, "execute", code="await tools.ask()", tools=ASK) as second,
    ):
        calls = first.read("call"), second.read("call")
        with Conversation(
            greedy, "execute", code="await tools.sandbox_list(); return 3", tools=[]
        ) as third:
            assert result_of(strict.api, "return 1") == 1
            assert actions(greedy)[0]["tool"] == "ask"
            first.answer(calls[0], result=1)
            assert third.finish()["result"] == 3


def test_scripts_that_hold_every_place_can_still_call_apps(strict):
    publish(strict.api, "inner", tool("handler: () => 7")).expect(200)
    with Conversation(strict.api, "execute", code="await tools.ask()", tools=ASK) as other:
        other.read("call")
        assert result_of(strict.api, "return tools.app.inner()")["data"]["output"] == 7


def test_the_workers_parent_has_no_limit_on_cpu_to_die_of(strict):
    (parent,) = children(strict.pid, "hutch-js")
    assert "Max cpu time unlimited" in " ".join(Path(f"/proc/{parent}/limits").read_text().split())


def test_a_script_can_call_nothing_once_its_tenant_is_blocked(strict):
    api = tenant(strict, "blocked")
    code = "await tools.ask(); return tools.sandbox_list()"
    with Conversation(api, "execute", code=code, tools=ASK, call_timeout_ms=2000) as run:
        run.read("call")
        strict.operator.post("/v1/tenants/blocked/block").expect(204)
        run.read("cancel")
        assert run.finish()["result"]["error"]["code"] == "refused"
