"""Folders of the host's: who may lend which, and whose the files are."""

import os
import pwd
from pathlib import Path

import pytest
from helpers import (
    attempt,
    create,
    fork,
    listed_ids,
    output,
    pause,
    refusal,
    resume,
    sh,
    try_create,
)
from volume_fixtures import GROUP, OWNER, as_owner, owners
from waiting import wait_for

pytest_plugins = ["volume_fixtures"]


def try_mount(server, source, **fields):
    return try_create(server.operator, hostMounts=[{"source": str(source), **fields}])


def start_with_mounts(server, folder, script):
    """Starts a server in a mount namespace of its own, which a script run in `folder` changes."""
    launcher = f'cd "$0"; {script}; cd /; exec "$@"'
    server.launcher = ["unshare", "--mount", "sh", "-ec", launcher, folder]
    server.start()
    server.launcher = []
    return server


@pytest.mark.parametrize("owner", [(0, 0), (OWNER, GROUP)], ids=["root's", "another's"])
def test_the_folder_is_the_users_inside_and_new_files_are_its_owners(folder, lend, owner):
    os.chown(folder, *owner)
    as_owner(folder, "echo host >old")
    sandbox = lend(folder)
    assert sh(sandbox, "pwd; stat -c %U:%G . old").split() == ["/work", "user:user", "user:user"]
    sh(sandbox, "echo inside >>old; mkdir dir; touch dir/new; ln -s old link")
    sandbox.files.write("/work/deep/er/upload", "uploaded")
    sandbox.files.write("/work/old", sandbox.files.read("/work/old") + "api\n")
    sandbox.files.make_dir("/work/made")
    sandbox.files.rename("/work/dir/new", "/work/made/moved")
    sandbox.files.remove("/work/dir")
    sandbox.kill()

    assert owners(folder) == {owner}
    assert as_owner(folder, "cat old deep/er/upload") == "host\ninside\napi\nuploaded"
    assert as_owner(folder, "echo * made/*") == "deep link made old made/moved"


def test_only_the_account_that_has_the_folder_can_make_files(folder, lend):
    assert "too large" in attempt(lend(folder), "touch new", user="root").stderr
    assert attempt(lend(folder), "sudo chown root .").exit_code != 0
    sh(lend(folder, asRoot=True), "touch new", user="root")
    assert owners(folder) == {(OWNER, GROUP)}


def test_files_of_other_owners_and_groups_cannot_be_written(folder, lend):
    for name, ids, mode in ("owner", (0, GROUP), 0o666), ("group", (OWNER, 0), 0o666):
        (folder / name).write_text("kept")
        os.chown(folder / name, *ids)
        (folder / name).chmod(mode)
    (folder / "private").touch(0o600)
    sandbox = lend(folder)
    for command in "echo >owner", "echo >group", "cat private":
        for user in "user", "root":
            assert attempt(sandbox, command, user=user).exit_code != 0, (command, user)
    assert sh(sandbox, "cat owner group") == "keptkept"


def test_a_read_only_folder_binds_root_and_the_files_api(folder, lend):
    as_owner(folder, "echo kept >note")
    sandbox = lend(folder, path="/src", readOnly=True, asRoot=True)
    for command in "touch new", "echo >note", "rm note", "chmod 777 note":
        assert "Read-only" in attempt(sandbox, command, user="root").stderr
    for command in "mount -o remount,rw /src", "umount /src", "ln note /tmp/link":
        assert attempt(sandbox, command, user="root").exit_code != 0
    with pytest.raises(Exception, match="read-only"):
        sandbox.files.write("/src/note", "changed", user="root")
    as_owner(folder, "echo live >>note")
    assert sh(sandbox, "ls; cat note", user="root").split() == ["note", "kept", "live"]


def test_a_link_in_the_folder_leads_only_into_the_sandbox(folder, lend):
    as_owner(folder, "mkdir lent; touch beside; ln -s ../beside lent/a; ln -s $PWD/beside lent/b")
    sandbox = lend(folder / "lent")
    assert sh(sandbox, "find -xtype l | sort").split() == ["./a", "./b"]


def test_only_the_operators_key_mounts_or_forks(server, folder, lend):
    mounts = [{"source": str(folder), "readOnly": True}]
    assert "operator" in refusal(try_create(server.api, hostMounts=mounts), 403)
    box = lend(folder).sandbox_id
    refusal(server.api.post(f"/sandboxes/{box}/fork", {}), 404)

    ((copy, envd),) = fork(server.operator, box)
    output(envd, "touch new; chmod 4755 new")
    detail = server.operator.get(f"/sandboxes/{copy}").expect(200)
    server.operator.delete(f"/sandboxes/{copy}").expect(204)
    assert detail["hostMounts"] == [{"source": str(folder), "path": "/work", "readOnly": False}]
    assert as_owner(folder, "stat -c %a new") == "644"


def test_a_snapshot_carries_neither_the_folder_nor_its_files(folder, lend, make_sandbox):
    as_owner(folder, "touch note")
    sandbox = lend(folder)
    saved = sandbox.create_snapshot().snapshot_id
    copy = make_sandbox(template=saved)
    assert sh(copy, "ls -A /work; touch /work/new") == ""
    assert as_owner(folder, "ls") == "note"
    copy.kill()
    sandbox.delete_snapshot(saved)


def test_what_may_not_be_lent_is_refused_with_the_reason(make_server, folder):
    as_owner(folder, "mkdir -p real/inner .git/hooks fixed; ln -s real link; touch file")
    (folder / "homes/alice/project").mkdir(parents=True)
    alice = f"alice:x:4000:4000::{folder}/homes/alice:/bin/sh\n"
    (folder / "passwd").write_text(Path("/etc/passwd").read_text() + alice)
    script = "mount --bind passwd /etc/passwd; mount --bind -o ro fixed fixed"
    script += "; mount --bind real /boot; mount -t ramfs none real/inner"
    server = start_with_mounts(make_server(start=False), folder, script)

    for source, reason in [
        ("/", "root"),
        ("/home", "home"),
        (folder / "homes/alice", "home"),
        (folder / "homes/alice/project/..", "home"),
        (folder / "homes", "home"),
        (pwd.getpwuid(0).pw_dir, "home"),
        ("/run/lock", "sockets"),
        (server.state, "state directory"),
        (server.state / "data", "state directory"),
        (server.directory, "state directory"),
        ((server.state / "layers").resolve(), "state directory"),
        (folder / "link", "link"),
        (folder / "link/inner", "link"),
        (folder / "real/inner", "cannot map ids"),
        (folder / "missing", "no such file"),
        (folder / "file", "not a directory"),
        ("relative", "absolute"),
    ]:
        assert reason in refusal(try_mount(server, source, readOnly=True), 400), source
    for source in "/boot", folder / ".git", folder / ".git/hooks", folder / "fixed":
        assert "mount it read-only" in refusal(try_mount(server, source), 400), source
    assert listed_ids(server.operator) == []
    wait_for(lambda: not server.records() | server.disks(), "what was begun to be removed")

    try_mount(server, folder / "homes/alice/project").expect(201)
    try_mount(server, folder / "fixed", readOnly=True).expect(201)


def test_nothing_outside_the_operators_roots_is_lent(make_server, folder):
    as_owner(folder, "mkdir -p root/inner root2; ln -s ../root2 root/link")
    server = make_server(mounts={"roots": [f"{folder}/root", f"{folder}/*"]})
    assert f"{folder}/*, which is not a folder" in server.log()
    for source in ".", "root2", "root/../root2":
        assert "mounts.roots" in refusal(try_mount(server, folder / source), 400)
    refusal(try_mount(server, folder / "root/link"), 400)
    for source in "root", "root/inner":
        try_mount(server, folder / source).expect(201)

    for nothing in [], None:
        server.settings["mounts"]["roots"] = nothing
        server.restart()
        assert "mounts.roots is empty" in refusal(try_mount(server, folder / "root"), 400)


def test_a_misspelt_member_is_not_to_be_left_out(server, folder):
    reply = try_mount(server, folder, readonly=True)
    assert 'did you mean "readOnly"' in refusal(reply, 400)


def test_a_cold_resume_judges_and_guards_the_folder_afresh(own, folder):
    as_owner(folder, "mkdir project other")
    project = folder / "project"
    box, envd = create(own.operator, hostMounts=[{"source": str(project)}])
    pause(own.operator, box, "filesystem")
    own.restart()

    as_owner(folder, "mv project away; ln -s other project")
    assert "link" in refusal(own.operator.post(f"/v2/sandboxes/{box}/connect", {}), 400)
    as_owner(folder, "rm project; mv away project; git init -q project")
    resume(own.operator, box)
    assert "Read-only" in output(envd, "touch new; chmod u+s new; touch .git/config 2>&1 || :")
    assert as_owner(project, "stat -c %a:%u new") == f"644:{OWNER}"

    own.operator.delete(f"/sandboxes/{box}").expect(204)
    assert str(folder) not in Path("/proc/self/mountinfo").read_text()
    assert (project / "new").exists()
