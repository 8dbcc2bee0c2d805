"""The code interpreter's service: its start, its contexts, and runs that go wrong."""

import fcntl
import json
import os
from contextlib import contextmanager

import pytest
from e2b import NotFoundException, SandboxException, TimeoutException
from e2b.exceptions import ServiceBusyException
from e2b_code_interpreter import Sandbox
from helpers import MIB, at_once, sdk_options, sh
from interpreter_fixtures import TEMPLATE, port_of, printed, run
from server import BASE
from waiting import wait_for

pytest_plugins = ["interpreter_fixtures"]

SERVICE = "$(pgrep -f '^/usr/bin/python3 /run/hutch/interpreter-')"
KEEP = {"python": "kept = 7", "js": "let kept = 7", "bash": "kept=7"}
SHOW = {"python": "print(kept)", "js": "console.log(kept)", "bash": "echo $kept"}


@contextmanager
def running(server, sandbox, code, **fields):
    """A run that has printed something, and the rest of its events. Leaving it hangs up."""
    with port_of(server, sandbox).open("POST", "/execute", {"code": code, **fields}) as reply:
        events = map(json.loads, reply)
        assert "stdout" in (event["type"] for event in events)
        yield events


def test_a_create_before_the_build_starts_it_and_says_so(server, make_server):
    fresh = make_server(start=False, share_base=False, storage={"driver": "directory"})
    layers = fresh.state / "layers"
    layers.mkdir(mode=0o700)
    (layers / "base-1").symlink_to(BASE / "layers/base-1")
    fresh.start()
    # The build waits for this lock, so the answer cannot have waited for the build.
    lock = os.open(layers, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(ServiceBusyException, match="code-interpreter-v1 is being built"):
            Sandbox.create(**sdk_options(fresh))
        assert fresh.operator.get(TEMPLATE).expect(200)["status"] == "building"
        fresh.stop()
    finally:
        os.close(lock)


def test_the_base_template_runs_all_but_python(server):
    with Sandbox.create("base") as plain:
        with pytest.raises(SandboxException, match="IPython.*code-interpreter-v1"):
            plain.run_code("1")
        assert run(plain, "1 + 1", "js").text == "2"


@pytest.mark.parametrize("token", [None, "wrong"])
def test_the_port_needs_a_token(server, notebook, token):
    port = port_of(server, notebook)
    stranger = port.with_headers({"E2B-Traffic-Access-Token": token})
    assert stranger.post("/execute", {"code": "touch /tmp/in", "language": "bash"}).status == 403
    assert stranger.get("/contexts").status == 403
    assert port.get("/health").status == 200
    assert not notebook.files.exists("/tmp/in")


@pytest.mark.concurrent
def test_first_requests_at_once_share_one_service_that_starts_again_if_it_dies(server):
    with Sandbox.create("base") as plain:
        sh(plain, "sudo mkdir -p /run/hutch; sudo touch -d yesterday /run/hutch/interpreter-x.zip")
        runs = at_once([lambda: run(plain, "true", "bash")] * 5)
        assert sorted(each.execution_count for each in runs) == [1, 2, 3, 4, 5]
        assert sh(plain, "find /run/hutch -name '*.zip'") == ""

        shell = printed(plain, "echo $$", "bash").strip()
        sh(plain, f"sudo kill -9 {SERVICE}")
        wait_for(lambda: not plain.files.exists(f"/proc/{shell}"), "the kernel to end with it")
        assert run(plain, "true", "bash").execution_count == 1


def test_state_survives_a_pause_and_a_fork_starts_afresh(server):
    with Sandbox.create("base") as plain:
        run(plain, KEEP["bash"], "bash")
        plain.pause()
        plain.connect()
        assert printed(plain, SHOW["bash"], "bash") == "7\n"
        with plain.fork()[0] as copy:
            assert printed(copy, SHOW["bash"], "bash") == "\n"


def test_contexts_are_separate_and_can_be_listed_restarted_and_removed(notebook):
    context = notebook.create_code_context("/tmp", "js")
    listed = notebook.list_code_contexts()
    assert (context.language, context.cwd) == ("javascript", "/tmp") and context in listed
    assert [each.language for each in listed[:2]] == ["python", "javascript"]
    assert run(notebook, "var mine = process.cwd(); mine", context=context).text == "/tmp"
    assert run(notebook, "typeof mine", "js").text == "undefined"

    notebook.restart_code_context(context)
    again = run(notebook, "typeof mine", context=context)
    assert (again.text, again.execution_count) == ("undefined", 1)

    pid = run(notebook, "process.pid", context=context).text
    notebook.remove_code_context(context)
    assert context not in notebook.list_code_contexts() and not notebook.files.exists(
        f"/proc/{pid}"
    )
    for call in (notebook.restart_code_context, notebook.remove_code_context):
        with pytest.raises(NotFoundException):
            call(context)
    with pytest.raises(NotFoundException):
        notebook.run_code("1", context=context)


def test_a_restart_ends_the_run_in_progress(server, notebook):
    context = notebook.create_code_context(language="bash")
    with running(server, notebook, "echo go; sleep 600", context_id=context.id) as events:
        notebook.restart_code_context(context)
        error, end = events
    assert "restart" in error["value"] and end["type"] == "end_of_execution"


def test_runs_in_a_context_take_turns_and_one_that_gives_up_never_runs(server, notebook):
    context = notebook.create_code_context(language="bash")
    port, within = port_of(server, notebook), {"context_id": context.id}
    first = "echo go; until [ -e /tmp/gate ]; do sleep .02; done; order=first"
    with running(server, notebook, first, **within):
        with pytest.raises(TimeoutException):
            notebook.run_code("order+=' abandoned'", context=context, timeout=0.3)
        with port.open("POST", "/execute", {"code": "echo $order", **within}) as second:
            run(notebook, "require('fs').writeFileSync('/tmp/gate', '')", "js")
            assert "first\n" in [json.loads(line).get("text") for line in second]


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "print('go')\nwhile True: pass"),
        ("python", "while True: print('flood' * 1000)"),
        ("python", "!echo go; sleep 600\nkept = 0"),
        ("python", "import asyncio; print('go'); await asyncio.sleep(600)"),
        ("js", "console.log('go'); for (;;);"),
        ("js", "for (;;) console.log('flood'.repeat(1000))"),
        ("js", "console.log('go'); await new Promise(() => {})"),
        ("bash", "echo go; sleep 600; kept=0"),
        ("bash", "spin() { while :; do :; done; }; echo go; spin; kept=0"),
    ],
)
def test_a_disconnect_interrupts_the_run_and_keeps_the_state(server, notebook, language, code):
    run(notebook, KEEP[language], language)
    with running(server, notebook, code, language=language, env_vars={"GREETING": "changed"}):
        pass
    assert printed(notebook, SHOW[language], language) == "7\n"
    assert printed(notebook, "echo $GREETING", "bash") == "hello\n"


def test_an_interrupted_javascript_loop_does_not_go_on(server, notebook):
    nap = "await new Promise((wake) => setTimeout(wake, {}))"
    with running(
        server, notebook, f"for (;;) {{ console.log(1); {nap.format(5)} }}", language="js"
    ):
        pass
    assert printed(notebook, nap.format(50), "js") == ""


def test_a_kernel_that_ignores_the_interrupt_is_replaced(server, notebook):
    context = notebook.create_code_context(language="bash")
    with running(server, notebook, "trap '' INT; echo go; sleep 600", context_id=context.id):
        pass
    after = run(notebook, "echo back", context=context)
    assert after.logs.stdout == ["back\n"] and "ignored its interruption" in after.logs.stderr[0]


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "import os; print('bye'); os._exit(3)"),
        ("js", "console.log('bye'); process.exit(3)"),
        ("bash", "echo bye; exit 3"),
    ],
)
def test_a_kernel_that_exits_is_reported_and_replaced(notebook, language, code):
    died = notebook.run_code(code, language)
    assert died.error.name == "KernelDied" and "exited with status 3" in died.error.value
    assert died.logs.stdout == ["bye\n"]
    assert run(notebook, "", language).execution_count == 1


def test_output_is_not_held_in_memory_and_running_out_is_reported(server, interpreter_template):
    with Sandbox.create(metadata={"hutch.memory_mb": "128"}) as small:
        flood = {"code": f"for _ in range(150): print('x' * {MIB})"}
        with port_of(server, small).open("POST", "/execute", flood) as reply:
            assert sum(len(json.loads(line).get("text", "")) for line in reply) == 150 * (MIB + 1)
        assert "out of memory" in small.run_code("hog = b'x' * (1 << 30)").error.value
        assert run(small, "1 + 1").text == "2"


def test_a_background_job_is_not_held_up_between_runs(notebook):
    run(notebook, "(sleep .1; seq 500000; touch /tmp/drained) &", "bash")
    wait_for(lambda: notebook.files.exists("/tmp/drained"), "the job to finish")


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/execute", b"{", 400, "not valid JSON"),
        ("/execute", [], 400, "JSON object"),
        ("/execute", {}, 400, "code is required"),
        ("/execute", {"code": 1}, 400, "code must be a string"),
        ("/execute", {"code": "\0"}, 400, "NUL"),
        ("/execute", {"code": "", "language": "r"}, 400, "'r' is not supported"),
        ("/execute", {"code": "", "language": "js", "context_id": "x"}, 400, "not both"),
        ("/execute", {"code": "", "env_vars": {"A B": ""}}, 400, "'A B'"),
        ("/execute", {"code": "", "env_vars": {"A": 1}}, 400, "A must be a string"),
        ("/contexts", {"language": "typescript"}, 400, "'typescript' is not supported"),
        ("/contexts", {"cwd": "/nowhere"}, 400, "/nowhere is not a directory"),
        ("/other", {}, 404, "no route POST /other"),
    ],
)
def test_bad_input_is_refused_in_words(server, notebook, path, body, status, words):
    encoded = body if isinstance(body, bytes) else json.dumps(body).encode()
    reply = port_of(server, notebook).post(path, body=encoded)
    assert reply.status == status and words in reply.body.decode()


def test_a_body_may_be_chunked_but_not_huge(server, notebook):
    port = port_of(server, notebook)
    assert port.post("/contexts", body=iter([b'{"cwd":', b'"/tmp"}'])).expect(200)["cwd"] == "/tmp"
    assert port.post("/execute", body=b" " * (17 * MIB)).status == 413


def test_an_interrupt_spares_the_timers_of_earlier_runs(server, notebook):
    context = notebook.create_code_context(language="js")
    sleep = "await new Promise((done) => setTimeout(done, 10))"
    run(
        notebook,
        f"var ticks = 0; (async () => {{ for (;;) {{ ticks++; {sleep}; }} }})(); 0",
        context=context,
    )
    waiting = f"{sleep}; {sleep}; {sleep}; console.log('go'); for (;;) {sleep}"
    with running(server, notebook, waiting, context_id=context.id):
        pass
    after = run(notebook, "ticks", context=context).text
    wait_for(lambda: run(notebook, "ticks", context=context).text != after, "another tick")
    notebook.remove_code_context(context)


def test_a_kernel_too_busy_to_begin_a_run_is_replaced(notebook):
    context = notebook.create_code_context(language="js")
    spin = "() => { require('fs').writeFileSync('/tmp/spinning', ''); for (;;); }"
    run(notebook, f"process.on('SIGUSR2', {spin}); 0", context=context)
    notebook.commands.run(f"kill -USR2 {run(notebook, 'process.pid', context=context).text}")
    wait_for(lambda: notebook.files.exists("/tmp/spinning"), "the kernel to be busy")
    with pytest.raises(TimeoutException):
        notebook.run_code("1", context=context, timeout=1)
    assert "too busy" in run(notebook, "2", context=context).logs.stderr[0]
