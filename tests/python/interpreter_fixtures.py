"""What the tests of the code interpreter share. Also a plugin, hence PYTEST_DONT_REWRITE."""

import textwrap

import pytest
from e2b_code_interpreter import Sandbox
from server import BASE_BUILD_TIMEOUT_S
from waiting import wait_for

TEMPLATE = "/v1/templates/code-interpreter-v1"


def build_interpreter(server):
    """The template is built once, and then kept beside the base layer."""
    server.operator.post(f"{TEMPLATE}/build").expect(202)

    def status():
        return server.operator.get(TEMPLATE).expect(200)

    wait_for(lambda: status()["status"] != "building", "the template", BASE_BUILD_TIMEOUT_S)
    assert status()["status"] == "ready", status()


@pytest.fixture(scope="module")
def interpreter_template(server):
    build_interpreter(server)


@pytest.fixture(scope="module")
def notebook(interpreter_template):
    """One sandbox for a module, since a kernel and its libraries are slow to start."""
    with Sandbox.create(envs={"GREETING": "hello"}, timeout=900) as sandbox:
        yield sandbox


def run(sandbox, code, language=None, **options):
    """The execution of code that must succeed."""
    execution = sandbox.run_code(textwrap.dedent(code), language, **options)
    assert execution.error is None, execution.error
    return execution


def printed(sandbox, code, language=None, **options):
    return "".join(run(sandbox, code, language, **options).logs.stdout)


def port_of(server, sandbox):
    """A plain client of the interpreter's port."""
    inside = server.api.inside(sandbox.sandbox_id, None)
    return inside.with_headers(
        {"E2b-Sandbox-Port": "49999", "E2B-Traffic-Access-Token": sandbox.traffic_access_token}
    )
