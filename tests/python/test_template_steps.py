"""The steps of a build, its cache and its log, through the SDK."""

import hashlib

import pytest
from e2b import BuildException, wait_for_file
from helpers import refusal, sh
from images import entry, symlink, tar
from raw import Client

pytest_plugins = ["cli_fixtures", "template_fixtures"]


def test_run_acts_as_the_present_user_in_the_present_directory(maker):
    note = 'echo $(id -un) $PWD "$STAGE" >>/tmp/trace'
    template = maker.base().run_cmd(f"{note}; chmod 666 /tmp/trace")
    template.set_workdir("/srv").set_workdir("app").set_envs({"STAGE": "late"}).run_cmd(note)
    template.set_user("bob").run_cmd(note).run_cmd(f"chown root /tmp/trace; {note}", user="root")
    maker.build(template)
    assert maker.sh(f"{note}; cat /tmp/trace; stat -c %U . ~").splitlines() == [
        "user /home/user ",
        "user /srv/app late",
        "bob /srv/app late",
        "root /srv/app late",
        "bob /srv/app late",
        "user",
        "bob",
    ]


def test_env_expands_variables_and_runs_nothing(maker):
    first = {"A": "a b", "PATH": "/opt/bin:$PATH", "DIR": "/opt/x"}
    second = {"B": "${A}-$A-${NONE:-else}-$NONE", "C": r"$(id) `id` \$A", "EMPTY": ""}
    maker.build(maker.base().set_envs(first).set_envs(second).set_workdir("$DIR"))
    said = maker.sh('printenv B C EMPTY PWD; echo "${PATH%%:*}"; ls -d /')
    assert said.splitlines() == ["a b-a b-else-", "$(id) `id` $A", "", "/opt/x", "/opt/bin", "/"]


def test_a_dockerfile_builds(maker):
    maker.write({"app/main.sh": "echo $GREETING from $PWD >/tmp/said"})
    dockerfile = """
        FROM e2bdev/base
        ARG WHO=world
        ENV GREETING="hello $WHO"
        WORKDIR /app
        COPY app .
        RUN id -un >built-by
        CMD ["sh", "main.sh"]
    """
    maker.build(maker.new().from_dockerfile(dockerfile).set_ready_cmd(wait_for_file("/tmp/said")))
    assert maker.sh("cat /tmp/said built-by").splitlines() == ["hello world from /app", "root"]


def test_variables_expand_in_user_and_in_copys_destination_and_owner(maker):
    maker.write({"file": ""})
    template = maker.base().set_envs({"WHO": "bob", "APP": "/opt/app"}).set_user("$WHO")
    maker.build(template.set_user("root").copy("file", "${APP}/", user="$WHO:$WHO"))
    assert maker.sh("stat -c %U:%G /opt/app/file") == "bob:bob"


def test_copy_follows_dockers_rules(maker):
    maker.write(
        dict.fromkeys(["one.txt", "two.txt", "é.md", "dir/a", "dir/sub/b", "dir/c.txt"], "new")
    )
    template = maker.base().run_cmd(
        "mkdir -p out/there out/merged; echo old | tee out/merged/{a,kept}"
    )
    template.set_workdir("/home/user/out")
    for source, destination in [
        ("one.txt", "renamed"),
        ("one.txt", "there"),
        ("dir/a", "slash/"),
        ("./é.md", "."),
        ("dir", "merged"),
        ("dir/sub/", "/home/user/out/deep/er"),
        ("*.txt", "glob/"),
        ("dir/*.txt", "inner/"),
    ]:
        template.copy(source, destination)
    maker.build(template)
    assert set(maker.sh("grep -r .").split()) == {"merged/kept:old"} | {
        f"{name}:new"
        for name in (
            *("renamed", "there/one.txt", "slash/a", "é.md", "deep/er/b", "inner/c.txt"),
            *("merged/a", "merged/sub/b", "merged/c.txt", "glob/one.txt", "glob/two.txt"),
        )
    }


def test_copy_takes_a_whole_context_but_what_is_ignored(maker):
    maker.write({".dockerignore": "secret\n", "secret": "", ".hidden": "", "src/main": ""})
    maker.build(maker.base().copy(".", "/app"))
    assert set(maker.sh("cd /app; find -type f").split()) - {"./.dockerignore"} == {
        "./.hidden",
        "./src/main",
    }


def test_copy_sets_owners_and_modes_and_keeps_links(maker):
    maker.write({"tool": "x", "dir/file": "x"})
    (maker.context / "tool").chmod(0o750)
    (maker.context / "dir/link").symlink_to("file")
    template = maker.base().copy("tool", "/opt/plain").copy("dir", "/opt/dir")
    template.copy("tool", "/opt/named", user="root", mode=0o600)
    template.copy("tool", "/opt/numbered", user="12:34").copy("dir", "/etc")
    maker.build(template)
    said = maker.sh("cd /opt; stat -c '%a %u:%g' plain named numbered /etc; readlink dir/link")
    assert said.splitlines() == ["750 1000:1000", "600 0:0", "750 12:34", "755 0:0", "file"]


def test_an_unknown_user_fails_in_the_words_that_clients_know(maker):
    with pytest.raises(BuildException) as failure:
        maker.build(maker.base().run_cmd("whoami", user="root123"))
    assert str(failure.value) == (
        "failed to run command 'whoami': command failed: unauthenticated: "
        "invalid username: 'root123'"
    )


def test_a_failure_names_its_step_and_keeps_the_output(maker):
    template = maker.base().run_cmd("true").run_cmd("printf 'no %s' newline >&2; exit 3")
    status = maker.wait_for_end(maker.begin(template.run_cmd("echo unreached")))
    assert (status["status"], status["reason"]["step"]) == ("error", "2")
    assert "exit status 3" in status["reason"]["message"]
    assert "no newline" in status["logs"]
    assert "unreached" not in str(status["logs"])


def test_steps_are_cached_until_one_changes(maker):
    def build(last, **options):
        template = maker.base().run_cmd("date +%N >early").copy("file", ".").run_cmd(last)
        maker.build(template, **options)
        return len(maker.cached()), maker.sh("cat early")

    maker.write({"file": "one"})
    count, early = build("true")
    assert count == 0
    assert build("true") == (4, early)
    assert build(":") == (3, early)
    maker.write({"file": "two"})
    assert build(":") == (2, early)
    assert maker.sh("cat file") == "two"

    count, fresh = build(":", skip_cache=True)
    assert count == 0
    assert fresh != early
    assert build(":") == (4, fresh)


def test_skip_cache_takes_effect_from_its_place(maker):
    def build():
        maker.build(maker.base().run_cmd("date +%N >a").skip_cache().run_cmd("date +%N >b"))
        return maker.sh("cat a b").split()

    (a, b), (a_again, b_again) = build(), build()
    assert a == a_again
    assert b != b_again


def test_the_log_streams_while_a_step_runs_and_comes_in_pages(maker, build_world):
    gate = build_world.site("gate.test")
    gate.pages["/"] = b"shut"
    script = "seq 250; until curl -s gate.test | grep open; do sleep 0.05; done"
    path = maker.begin(maker.base().run_cmd(script))
    maker.wait_for_line(path, "1")
    assert maker.status(path)["status"] == "building"
    assert maker.api.get("/v2/sandboxes").expect(200) == []
    gate.pages["/"] = b"open"
    assert maker.wait_for_end(path)["status"] == "ready"

    entries = []
    while page := maker.status(path, logsOffset=len(entries))["logEntries"]:
        assert len(page) <= 100
        entries += page
    printed = [item["message"] for item in entries if item["step"] == "1"]
    assert printed[1:] == [*map(str, range(1, 251)), "open"]


def test_a_template_can_start_from_another_and_keeps_its_settings(maker):
    first = maker.base().set_envs({"A": "1"}).set_workdir("/app").run_cmd("echo one >file")
    maker.build(first.set_start_cmd("touch /tmp/up", wait_for_file("/tmp/up")), "first")
    maker.build(maker.new().from_template("first").run_cmd("test ! -e /tmp/up; echo $A >>file"))
    maker.api.delete("/templates/first").expect(204)
    with maker.create() as sandbox:
        assert sh(sandbox, "cat file; ls /tmp/up").split() == ["one", "1", "/tmp/up"]
    with pytest.raises(BuildException, match="not found"):
        maker.build(maker.new().from_template("first"))


def requested(api):
    made = api.post("/v3/templates", {"name": "app"}).expect(202)
    return f"/templates/{made['templateID']}", f"/builds/{made['buildID']}"


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"steps": [{"type": "ADD", "args": ["a", "b"]}]}, "must be RUN"),
        ({"steps": [{"type": "RUN", "args": []}]}, "lacks its argument"),
        ({"steps": [{"type": "RUN"}]}, "lacks its argument"),
        ({"steps": [7]}, "step 1"),
        ({"steps": [{"type": "ENV", "args": ["A"]}]}, "in pairs"),
        ({"steps": [{"type": "COPY", "args": ["a", "b"], "filesHash": "../1/x"}]}, "hash"),
        ({"steps": [{"type": "COPY", "args": ["a", "b", "", "rwx"], "filesHash": "x"}]}, "octal"),
        ({"fromImage": "a", "fromTemplate": "b"}, "only one"),
        ({"fromImage": "a", "fromImageRegistry": {"type": "aws"}}, "get-login-password"),
        ({"fromArchive": {"layers": ["../x"]}}, "hash"),
    ],
)
def test_a_bad_recipe_is_refused_before_the_build_starts(maker, recipe, message):
    template, build = requested(maker.api)
    assert message in refusal(maker.api.post(f"/v2{template}{build}", recipe), 400)
    assert maker.status(f"{template}{build}/status")["status"] == "waiting"


def test_an_upload_link_works_with_no_key_and_only_as_it_was_given(maker):
    template, build = requested(maker.api)
    archive = tar(entry("../../up", "1"), symlink("out", "/etc"))
    name = hashlib.sha256(archive).hexdigest()
    offer = maker.api.get(f"{template}/files/{name}").expect(201)
    assert not offer["present"]
    link, keyless = offer["url"].removeprefix(maker.server.url), Client(maker.server.url)
    refusal(keyless.request("PUT", link.replace(name, "other"), body=archive), 401)
    assert keyless.request("PUT", link, body=archive).status == 200
    assert maker.api.get(f"{template}/files/{name}").expect(201)["present"]

    recipe = {"steps": [{"type": "COPY", "args": [".", "/opt/a/b"], "filesHash": name}]}
    maker.api.post(f"/v2{template}{build}", recipe).expect(202)
    refusal(maker.api.post(f"/v2{template}{build}", recipe), 409)
    assert maker.wait_for_end(f"{template}{build}/status")["status"] == "ready"
    assert maker.sh("ls /opt/a/b").split() == ["out", "up"]


def test_a_refused_connection_is_in_the_log(maker):
    maker.build(maker.base().run_cmd("curl -s 10.9.0.2 || :"))
    assert any(line.startswith("refused a connection to 10.9.0.2:80") for line in maker.log)
