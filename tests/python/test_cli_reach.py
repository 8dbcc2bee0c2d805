"""--mount, --volume and --net."""

import os

import pytest
from e2b import Template
from volume_fixtures import GROUP, OWNER, RawVolume, as_owner, owners

pytest_plugins = ["cli_fixtures", "volume_fixtures"]


@pytest.fixture
def operator(hutch, server):
    hutch.env |= {"HUTCH_URL": server.url, "HUTCH_API_KEY": server.operator_key}
    return hutch


@pytest.mark.parametrize("user", ["user", "root"])
def test_a_command_starts_in_the_folder_and_writes_there(operator, folder, user):
    shown = operator("run", "--mount", ".", "-u", user, "sh", "-c", "pwd; whoami >who", cwd=folder)
    assert shown == "/work\n"
    assert (folder / "who").read_text() == f"{user}\n"
    assert owners(folder) == {(OWNER, GROUP)}


def test_each_folder_has_its_path_and_mode_and_the_first_is_the_directory(operator, folder):
    as_owner(folder, "mkdir a b:c d; ln -s a link; touch a/1 b:c/2 d/3")
    mounts = ["--mount=link:/first:rw", "--mount=b:c:ro", "--mount=d/:/x/y:ro"]
    script = "pwd; for d in . /work /x/y; do ls $d; test -w $d && echo rw || echo ro; done"
    shown = operator("run", *mounts, "sh", "-c", script, cwd=folder)
    assert shown.split() == ["/first", "1", "rw", "2", "ro", "3", "ro"]
    assert operator("run", *mounts, "-w", "/tmp", "pwd", cwd=folder) == "/tmp\n"


@pytest.mark.parametrize("user", ["user", "root"])
def test_cp_writes_plain_files_of_the_owners_into_a_folder(
    operator, server, folder, tmp_path, user
):
    source = tmp_path / "tree"
    (source / "sub").mkdir(parents=True)
    (source / "sub/tool").write_text("copied")
    (source / "sub/tool").chmod(0o6777)
    mount = {"source": str(folder), "asRoot": user == "root"}
    box = server.operator.post("/sandboxes", {"templateID": "base", "hostMounts": [mount]})
    box = box.expect(201)["sandboxID"]
    operator("cp", "-u", user, source, f"{box}:/work")
    operator("cp", "-u", user, source, f"{box}:/opt")
    operator("cp", f"{box}:/work/tree/sub/tool", tmp_path / "back")
    operator("rm", box)
    assert as_owner(folder, "stat -c %a tree/sub/tool") == "777"
    assert owners(folder) == {(OWNER, GROUP)}
    assert (tmp_path / "back").read_text() == "copied"


def test_a_created_sandbox_keeps_its_folder(operator, folder):
    box = operator.create("--mount", f"{folder}:/src")
    operator.sh(box, "touch new")
    operator("rm", box)
    assert os.listdir(folder) == ["new"]


def test_a_folder_needs_the_operators_key(cli, folder):
    assert "operator" in cli.fails("run", "--mount", folder, "true")


def test_a_folder_is_not_asked_of_another_machine(hutch, stand_in, folder):
    far = stand_in.env | {"HUTCH_URL": "http://far.invalid", "http_proxy": stand_in.url}
    message = hutch.fails("create", "--state", folder, "--mount", folder, env=far)
    assert "on this machine" in message and "far.invalid" in message
    assert not any("X-API-Key" in request for request in stand_in.requests)


def test_volumes_carry_files_from_one_run_to_the_next(cli):
    first, second = RawVolume(cli.api, "first"), RawVolume(cli.api, "second")
    cli("run", "--volume", "first:/a", "sh", "-c", "echo kept >/a/note")
    box = cli.create("--volume=first:/one", "--volume=second:/two")
    assert cli.sh(box, "cp /one/note /two; pwd") == "/home/user\n"
    assert first.get("/note").body == second.get("/note").body == b"kept\n"


def test_volumes_are_made_listed_and_removed(cli):
    assert cli("volume", "create", "small", "--size", "32m") == "small\n"
    for name in "busy", "by-id":
        cli("volume", "create", name)
    assert "small" in cli.fails("volume", "create", "small")
    rows = {row.split()[0]: row.split()[1:] for row in cli("volume", "ls").splitlines()}
    assert (rows["NAME"], rows["small"][1:]) == (["ID", "SIZE"], ["32", "MiB"])

    cli.create("--volume", "busy:/data")
    by_id = rows["by-id"][0]
    out, err = cli.run("volume", "rm", "nope", "busy", "small", by_id, status=125)
    assert out.decode().split() == ["small", by_id]
    assert len(err.splitlines()) == 2
    assert cli("volume", "ls", "-q") == "busy\n"


def test_two_folders_with_no_paths_are_told_to_take_one(operator, folder):
    assert "DIR:/PATH" in operator.fails("create", "--mount", folder, "--mount", folder)


@pytest.mark.parametrize(
    ("net", "has_access", "allowed"),
    [
        ("all", True, None),
        ("none", False, None),
        ("a.test,*.b.test,192.0.2.0/24", True, ["a.test", "*.b.test", "192.0.2.0/24"]),
    ],
)
def test_net_sets_the_policy(cli, net, has_access, allowed):
    detail = cli.api.get(f"/sandboxes/{cli.create('--net', net)}").expect(200)
    assert detail["allowInternetAccess"] == has_access
    assert detail["network"].get("allowOut") == allowed


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--mount=/no/such/folder", "no such file"),
        ("--mount=.:relative", "DIR[:/PATH][:ro]"),
        ("--mount=.:/work:rx", "DIR[:/PATH][:ro]"),
        ("--mount=:ro", "DIR[:/PATH][:ro]"),
        ("--volume=data", "NAME:/PATH"),
        ("--volume=:/data", "NAME:/PATH"),
        ("--volume=data:/data:ro", "NAME:/PATH"),
        ("--volume=missing:/data", "'missing' not found"),
        ("--net=a.test,", "none, all or HOST"),
        ("--net=none,a.test", "none, all or HOST"),
        ("--net=https://a.test", "https://a.test"),
    ],
)
def test_a_bad_value_is_explained_and_makes_no_sandbox(cli, option, complaint):
    assert complaint in cli.fails("create", option)
    assert cli.ids() == []


def test_ls_shows_a_template_by_its_name(cli, box):
    Template.build(Template().from_base_image(), "mine", api_key=cli.env["HUTCH_API_KEY"])
    built = cli.create("--template", "mine")
    rows = {row.split()[0]: row.split()[1] for row in cli("ls").splitlines()}
    assert (rows[box], rows[built]) == ("base", "mine")
