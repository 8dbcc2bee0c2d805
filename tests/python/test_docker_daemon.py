"""The docker profile's dealings with its daemon: settings, images, the sweep and outages."""

import json
import os
import shutil
import subprocess
import uuid

import pytest
from docker_daemon import PROFILE, shared_daemon
from helpers import (
    create,
    output,
    pause,
    reasons_for_ending,
    refusal,
    refused_start,
    resume,
    try_create,
    wait_for_state,
)
from rootless import GROUP, USER, RootlessServer
from server import HUTCH
from waiting import wait_for

pytest_plugins = ["volume_fixtures"]

ABSENT = "sha256:" + "0" * 64
REGISTRY = "127.0.0.1:5000"  # In the daemon's own network namespace.


@pytest.fixture
def daemon():
    return shared_daemon()


@pytest.fixture
def make(make_server, daemon):
    """With no network, which would only take time here."""

    def make_one(start=True, **more):
        return make_server(start=start, docker=daemon.settings(**more), network={"enabled": False})

    return make_one


def profiles(server):
    return [each["name"] for each in server.api.get("/v1/profiles").expect(200)]


def images(**templates):
    return [{"template": name, "image": image} for name, image in templates.items()]


def test_it_is_off_unless_a_socket_is_named(server):
    assert "docker" not in profiles(server)
    assert 'no profile "docker"' in refusal(try_create(server.api, metadata=PROFILE), 400)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"socket": None}, "no docker.socket"),
        ({"socket": "docker.sock"}, "absolute path"),
        ({"group": "no-such-group"}, "no such group"),
        ({"images": images(other=ABSENT)}, "must have the template base"),
        ({"images": images(base=ABSENT) * 2}, "twice"),
        ({"images": images(base="debian:12")}, "not pinned"),
        ({"images": images(base="sha256:0123")}, "not pinned"),
        ({"images": images(base="../../info")}, "each entry must be like"),
    ],
)
def test_settings_that_make_no_sense_are_refused(make_server, tmp_path, change, complaint):
    settings = {"socket": str(tmp_path / "none.sock"), "images": images(base=ABSENT)}
    assert complaint in refused_start(make_server(start=False, docker=settings | change))


def doctors_check(server):
    command = [HUTCH, "doctor", "--json", "--state", server.state, "--config", server.config]
    report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    return next(check for check in report["checks"] if check["name"] == "docker")


def test_a_socket_that_the_gateway_may_not_use_is_explained(make):
    server = make(group="nogroup")
    assert "docker.group" in refusal(try_create(server.api, metadata=PROFILE), 400)
    assert "docker.group" in doctors_check(server)["remedy"]


def test_a_missing_image_is_an_error_unless_it_may_be_pulled(make, daemon, tmp_path):
    (tmp_path / "bin").mkdir()
    shutil.copy(shutil.which("busybox"), tmp_path / "bin/sh")
    small, name = daemon.import_image(["-C", tmp_path, "."]), f"{REGISTRY}/small"
    config = tmp_path / "registry.yaml"
    config.write_text(f"version: 0.1\nstorage: {{inmemory: {{}}}}\nhttp: {{addr: '{REGISTRY}'}}\n")
    daemon.run(f"{shutil.which('docker-registry')} serve {config} &")
    daemon.docker("tag", small, name)
    wait_for(lambda: daemon.attempt("push", name).returncode == 0, "the registry")
    pinned = daemon.docker("inspect", "--format={{index .RepoDigests 0}}", name)
    daemon.docker("rmi", "--force", small)
    with_volume = daemon.import_image(["-C", tmp_path, "."], "--change=VOLUME /data")

    listed = images(base=pinned, absent=f"{REGISTRY}/absent:1", by_id=ABSENT, volume=with_volume)
    server = make(images=listed, allow_unpinned=True)

    def complaint(template, status=400):
        return refusal(try_create(server.api, templateID=template, metadata=PROFILE), status)

    assert f"does not have the image {pinned}" in complaint("base")
    assert "has 'base', 'absent'" in complaint("other", 404)
    assert "declares a VOLUME" in complaint("volume")

    server.settings["docker"]["pull"] = True
    server.restart()
    assert "pulling the image" in complaint("absent")
    assert "must load it" in complaint("by_id")
    sandbox_id, envd = create(server.api, metadata=PROFILE)
    assert output(envd, "echo pulled") == "pulled"
    server.api.delete(f"/sandboxes/{sandbox_id}").expect(204)


def test_a_runtime_that_docker_lacks_is_an_error_and_leaves_nothing(make, daemon):
    before, server = daemon.names(), make(runtime="absent")
    assert "no runtime absent" in refusal(try_create(server.api, metadata=PROFILE), 400)
    assert "docker" not in profiles(server)
    assert "no runtime absent" in doctors_check(server)["detail"]
    assert daemon.names() == before
    assert list(server.state.glob("data/docker/*/*")) == []


def test_a_container_does_not_pass_for_one_of_another_runtime(make):
    server = make()
    sandbox_id, _ = create(server.api, metadata=PROFILE)
    server.settings["docker"]["runtime"] = "runsc"
    server.restart()
    complaint = "run by runc, docker.runtime is now runsc"
    assert complaint in str(server.api.get(f"/sandboxes/{sandbox_id}/logs").expect(200))
    pause(server.api, sandbox_id, "filesystem")
    assert complaint in refusal(server.api.post(f"/v2/sandboxes/{sandbox_id}/connect", {}), 400)
    server.api.delete(f"/sandboxes/{sandbox_id}").expect(204)


def test_the_sweep_removes_only_this_state_directorys_orphans(make, daemon):
    ours, theirs = make(), make()
    orphan, _ = create(ours.api, metadata=PROFILE)
    other, envd = create(theirs.api, metadata=PROFILE)

    # As a container from a `docker commit` of ours would, one stranger has all of our labels.
    labels = daemon.container_of(orphan)["Config"]["Labels"]
    strangers = [f"stranger-{uuid.uuid4().hex}" for _ in range(2)]
    copied = [f"--label={name}={value}" for name, value in labels.items()]
    for name, options in zip(strangers, ([], copied), strict=True):
        daemon.docker("create", f"--name={name}", *options, daemon.image, "true")
    before, doomed = daemon.names(), daemon.container_of(orphan)["Name"][1:]

    ours.stop()
    assert 'no profile "docker"' in refused_start(ours, "network: {enabled: false}")
    for file in ours.state.glob("data/hutch.db*"):
        file.unlink()
    copy = make(start=False)
    files = [path for path in ours.state.iterdir() if path.name not in ("layers", "pool.img")]
    subprocess.run(["cp", "-a", *files, copy.state], check=True)
    assert "copied or moved" in refused_start(copy)
    assert daemon.names() == before

    ours.start()
    assert daemon.names() == before - {doomed}
    assert output(envd, "echo unharmed") == "unharmed"
    theirs.api.delete(f"/sandboxes/{other}").expect(204)
    daemon.docker("rm", *strangers)


def test_a_daemon_that_is_down_at_start_is_used_once_it_is_back(make, daemon):
    server = make()
    kept, envd = create(server.api, metadata=PROFILE, autoPause=True)
    lost, _ = create(server.api, metadata=PROFILE)
    output(envd, "echo kept >~/file")
    server.stop()
    daemon.stop()
    try:
        server.start()
        assert profiles(server) == ["native"]
        assert "does not answer" in refusal(try_create(server.api, metadata=PROFILE), 400)
    finally:
        daemon.start()

    wait_for(lambda: "docker" in profiles(server), "the profile to come back")
    assert list(reasons_for_ending(server.api)) == [lost]
    assert lost not in str(daemon.names())
    wait_for_state(server.api, kept, "filesystem")
    resume(server.api, kept)
    assert output(envd, "cat ~/file") == "kept"

    daemon.docker("kill", daemon.container_of(kept)["Id"])
    wait_for_state(server.api, kept, "filesystem")
    server.api.delete(f"/sandboxes/{kept}").expect(204)


def test_a_server_without_root_runs_a_container_as_the_folders_real_owner(daemon, folder):
    """Its warden sees that owner as root."""
    os.chown(folder, USER, GROUP)
    os.chown(daemon.socket, USER, -1)
    try:
        with RootlessServer(docker=daemon.settings(), network={"enabled": False}) as server:
            mounts = [{"source": str(folder)}]
            sandbox_id, envd = create(server.operator, metadata=PROFILE, hostMounts=mounts)
            assert output(envd, "touch /work/new; id -u") == str(USER)
            server.operator.delete(f"/sandboxes/{sandbox_id}").expect(204)
    finally:
        os.chown(daemon.socket, 0, -1)
    assert (folder / "new").stat().st_uid == USER
