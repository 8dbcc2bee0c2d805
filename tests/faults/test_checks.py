"""The model and the census object when something is broken behind their backs."""

from contextlib import closing
from random import Random

import census
import pytest
import soak
from helpers import create, listed_ids, output, pause, resume, tenant
from killer import Killer
from mishaps import kill_guest
from model import Violation
from server import Server
from tenants import Tenant, digest
from waiting import wait_for


@pytest.fixture(scope="module")
def server():
    with Server() as shared:
        yield shared


@pytest.fixture
def modelled(server, request):
    """A tenant whose one sandbox has a file and a process, and agrees with the model."""
    name = f"tenant-{id(request)}"
    each = Tenant(tenant(server, name), Random(1), Killer(server, Random(1)), set())
    each.create()
    (box,) = each.sandboxes.values()
    each.write(box)
    each.spawn(box)
    each.check_all()
    yield each, box
    server.operator.delete(f"/v1/tenants/{name}").expect(204)


def lose_artifact(each, box):
    each.agent.sh("printf x > f0")
    each.artifacts.certain["f0"] = digest(b"x")
    each.check_all()
    each.api.delete("/v1/artifacts", query={"path": "f0"}).expect(204)


def reboot(each, box):
    pause(each.api, box.id, "filesystem")
    resume(each.api, box.id)


def crash(each, box):
    kill_guest(box.id)
    wait_for(lambda: box.id not in listed_ids(each.api, state="running"), "it to stop")


SABOTAGE = {
    "a lost file": (lambda each, box: output(each.clients[box.id], "rm f1"), "wrong files"),
    "a changed file": (lambda each, box: output(each.clients[box.id], "echo >>f1"), "wrong files"),
    "a lost process": (reboot, r"is running with set\(\)"),
    "a pause": (lambda each, box: pause(each.api, box.id), "is full"),
    "a crash": (crash, "is (crashed|filesystem)"),
    "a stray sandbox": (lambda each, box: create(each.api), "nobody asked"),
    "a lost artifact": (lose_artifact, "stored artifacts"),
}


@pytest.mark.parametrize(("sabotage", "complaint"), SABOTAGE.values(), ids=SABOTAGE)
def test_the_model_notices(modelled, sabotage, complaint):
    each, box = modelled
    sabotage(each, box)
    with pytest.raises(Violation, match=complaint):
        each.check_all()


def test_a_failure_with_no_kill_is_not_excused(modelled):
    each, box = modelled
    pause(each.api, box.id)
    with pytest.raises(Violation, match="no kill explains it"):
        each.run(box)


def test_the_census_notices_all_that_a_forgotten_sandbox_and_connection_hold():
    with Server() as server:
        baseline = census.take_at_rest(server)
        create(server.api)
        with closing(server.api.socket()) as connection, pytest.raises(census.Leak) as leak:
            connection.sendall(server.api.head("GET", "/health"))
            connection.recv(1)
            census.check(lambda: census.take(server), baseline, patience=0)
        kinds = {"process", "cgroup", "id range"}
        held = {"file", "row", "gateway's descriptor", "gateway's thread"}
        assert leak.value.found.keys() >= kinds | held
        assert baseline["mount"] and baseline["warden's descriptor"]

        server.stop()
        with pytest.raises(census.Leak) as leak:
            census.check(lambda: census.on_the_host(server), {}, patience=0)
        assert leak.value.found.keys() == kinds | {"loop device"}


def test_the_soak_notices_growth():
    samples = [{"warden KiB": 200}, {"warden KiB": 216}, {"warden KiB": 217}]
    soak.check_flat(samples[:2], {"warden KiB": 16})
    with pytest.raises(census.Leak, match="warden"):
        soak.check_flat(samples, {"warden KiB": 16})
