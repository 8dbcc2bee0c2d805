"""Templates over time: tags, start commands, rebuilds, failures, deletion and tenants."""

import functools

import pytest
from e2b import (
    BuildException,
    Template,
    TemplateException,
    wait_for_file,
    wait_for_port,
)
from e2b_code_interpreter import Sandbox as Interpreter
from helpers import MIB, at_once, create, fork, output, pause, refusal, resume, snapshot, try_create
from images import Image, busybox, entry, saying, tar
from interpreter_fixtures import printed
from template_fixtures import Maker, wait_for_disks
from waiting import wait_for

pytest_plugins = ["cli_fixtures", "template_fixtures", "interpreter_fixtures"]


def writing(maker, word):
    return maker.base().run_cmd(f"echo {word} >/word", user="root")


def stuck(maker, name="app"):
    """Starts a build that will not end, and returns the path of its status."""
    path = maker.begin(maker.base().run_cmd("echo stuck; sleep 999"), name)
    maker.wait_for_line(path, "stuck")
    return path


def tags_of(maker):
    return {tag.tag: tag.build_id for tag in Template.get_tags("app", **maker.options)}


def test_tags_name_builds_and_can_be_moved_and_removed(maker):
    one = maker.build(writing(maker, "one"), "app:v1", tags=["stable"])
    assert "no tag 'default', only stable, v1" in refusal(
        try_create(maker.api, templateID="app"), 404
    )
    two = maker.build(writing(maker, "two"))
    assert tags_of(maker) == {"v1": one.build_id, "stable": one.build_id, "default": two.build_id}
    references = "app:v1", "app", f"{one.template_id}:stable", f"app:{one.build_id}"
    assert [maker.sh("cat /word", name) for name in references] == ["one", "two", "one", "one"]

    assert Template.assign_tags("app", "stable", **maker.options).build_id == two.build_id
    assert maker.sh("cat /word", "app:stable") == "two"
    Template.remove_tags("app", "v1", **maker.options)
    refusal(try_create(maker.api, templateID="app:v1"), 404)
    with pytest.raises(TemplateException, match="not removed"):
        Template.remove_tags("app", "default", **maker.options)
    assert set(tags_of(maker)) == {"stable", "default"}


@pytest.mark.parametrize("name", ["base", "Upper", "a/b/c", "app:", "app:a b", "x" * 101, ""])
def test_a_bad_name_is_refused(maker, name):
    refusal(maker.api.post("/v3/templates", {"name": name}), 400)
    assert maker.api.get("/templates").expect(200) == []


def test_the_sdk_lists_describes_and_deletes(maker):
    def everything(pages):
        return [item for _ in iter(lambda: pages.has_next, False) for item in pages.next_items()]

    assert not Template.exists("app", **maker.options)
    good = maker.build(maker.base(), cpu_count=1, memory_mb=512)
    with pytest.raises(BuildException):
        maker.build(maker.base().run_cmd("false"))
    maker.build(maker.base(), "other")
    maker.sh("true")

    assert Template.exists("app", **maker.options)
    listed = everything(Template.list(limit=1, **maker.options))
    assert [item.names for item in listed] == [["other"], ["app"]]
    info = Template.get_info("app", **maker.options)
    assert (info.template_id, info.build_count, info.spawn_count) == (good.template_id, 2, 1)
    assert (info.default_build.build_id, info.default_build.memory_mb) == (good.build_id, 512)
    builds = everything(Template.list_builds("app", limit=1, **maker.options))
    assert [(x.status, x.tags) for x in builds] == [("error", []), ("ready", ["default"])]
    tagged = everything(Template.list_builds("app", tags=["default"], **maker.options))
    assert [x.build_id for x in tagged] == [good.build_id]

    assert [Template.delete("app", **maker.options) for _ in range(2)] == [True, False]
    assert maker.sh("echo kept", "other") == "kept"
    assert Template.delete("other", **maker.options)
    wait_for_disks(maker.server, set())


def test_the_start_command_is_ready_whenever_a_sandbox_starts_afresh(maker):
    start = "echo $WHO >>starts; exec python3 -m http.server 8000"
    maker.build(maker.base().set_envs({"WHO": "me"}).set_start_cmd(start, wait_for_port(8000)))

    def starts(envd):
        return output(envd, "curl -sf localhost:8000/starts").split()

    box, envd = create(maker.api, templateID="app")
    assert starts(envd) == ["me"]
    assert [starts(copy) for _, copy in fork(maker.api, box, count=2)] == [["me"] * 2] * 2
    assert starts(create(maker.api, templateID=snapshot(maker.api, box))[1]) == ["me"] * 2
    for kind, count in ("full", 1), ("filesystem", 2):
        pause(maker.api, box, kind)
        resume(maker.api, box)
        assert starts(envd) == ["me"] * count


def test_a_start_command_that_fails_fails_the_build(maker):
    template = maker.base().set_start_cmd("echo $((6 * 7)); exit 9", wait_for_file("/never"))
    status = maker.wait_for_end(maker.begin(template))
    assert status["reason"]["step"] == "finalize"
    assert "the start command failed" in status["reason"]["message"]
    assert "42" in status["logs"]


def test_the_log_shows_why_a_ready_command_does_not_pass(maker):
    path = maker.begin(maker.base().set_ready_cmd("echo it lacks a tool >&2; false"))
    maker.wait_for_line(path, "it lacks a tool")
    assert maker.status(path)["status"] == "building"


def test_a_failed_build_leaves_the_earlier_template_and_nothing_else(maker):
    maker.build(writing(maker, "earlier"))
    disks = maker.server.disks()
    with pytest.raises(BuildException, match="exit status 1"):
        maker.build(maker.base().run_cmd("echo later >/word; false", user="root"))
    assert maker.sh("cat /word") == "earlier"
    wait_for_disks(maker.server, disks)


@pytest.mark.parametrize("warden_too", [True, False], ids=["all", "gateway"])
def test_so_does_a_build_during_which_the_server_is_killed(
    build_world, hutch, tmp_path, warden_too
):
    with build_world.hutch() as server:
        maker = Maker(server, hutch, tmp_path)
        maker.build(writing(maker, "earlier"))
        wait_for(lambda: not server.records(), "the build's sandboxes to go")
        disks, path = server.disks(), stuck(maker)
        server.kill(warden_too=warden_too)
        server.start()

        status = maker.status(path)
        assert status["status"] == "error"
        assert "the server stopped" in status["reason"]["message"]
        assert maker.sh("cat /word") == "earlier"
        wait_for_disks(server, disks)


def test_builds_wait_their_turn_and_have_a_time_limit(build_world, hutch, tmp_path):
    with build_world.hutch(builds={"at_once": 1, "timeout_s": 3}) as server:
        maker = Maker(server, hutch, tmp_path)
        first, second = stuck(maker), maker.begin(maker.base(), "next")
        assert "builds.timeout_s" in maker.wait_for_end(first)["reason"]["message"]
        status = maker.wait_for_end(second)
        assert (status["status"], status["logs"][0]) == (
            "ready",
            "waiting for other builds to finish",
        )


def test_the_cache_gives_way_for_want_of_disk_and_not_of_sandboxes(build_world, hutch, tmp_path):
    with build_world.hutch(admission={"tenant_sandboxes": 1, "tenant_disks": 4}) as server:
        maker = Maker(server, hutch, tmp_path)

        def fail_after(word):
            with pytest.raises(BuildException, match="exit status 1"):
                maker.build(writing(maker, word).run_cmd("false"))
            return len(maker.cached())

        assert fail_after("one") == 0
        with maker.create("base"), pytest.raises(BuildException, match="tenant_sandboxes"):
            maker.build(writing(maker, "two"))
        assert fail_after("one") == 2

        for word in "two", "three", "four":
            fail_after(word)
        assert fail_after("one") < 2


def test_a_long_log_loses_its_middle(maker):
    flood = "echo first; yes $(printf %01000d 0) | head -5000; echo the cause; false"
    path = maker.begin(maker.base().run_cmd(flood))
    maker.wait_for_end(path)
    lines = []
    while more := maker.status(path, logsOffset=len(lines))["logs"]:
        lines += more
    assert MIB < sum(map(len, lines)) < 2 * MIB
    assert "first" in lines
    assert sum("not kept" in line for line in lines) == 1
    assert lines[-2] == "the cause"


def test_only_a_tenants_latest_builds_keep_their_logs(maker, hutch):
    def fail(maker, name):
        made = maker.api.post("/v3/templates", {"name": name}).expect(202)
        path = f"/templates/{made['templateID']}/builds/{made['buildID']}"
        maker.api.post(f"/v2{path}", {"fromTemplate": "missing"}).expect(202)
        assert maker.wait_for_end(f"{path}/status")["logs"]
        return f"{path}/status"

    other = Maker(maker.server, hutch, maker.context)
    others = fail(other, "app")
    oldest, next_oldest, *_ = [fail(maker, f"app{n}") for n in range(101)]
    assert maker.status(oldest)["logs"] == []
    assert "not found" in maker.status(oldest)["reason"]["message"]
    assert maker.status(next_oldest)["logs"] and other.status(others)["logs"]
    other.erase()


def test_deleting_a_template_ends_its_build(maker):
    path = stuck(maker)
    maker.api.delete("/templates/app").expect(204)
    refusal(maker.api.get(path), 404)
    wait_for_disks(maker.server, set())


@pytest.mark.parametrize("driver", ["btrfs", "directory"])
def test_sandboxes_and_snapshots_outlive_a_rebuild_and_a_deletion(
    build_world, hutch, tmp_path, driver
):
    storage = {"storage": {"driver": driver}} if driver == "directory" else {}
    with build_world.hutch(**storage) as server:
        maker = Maker(server, hutch, tmp_path)
        api = maker.api
        maker.load(Image(busybox(), tar(entry("word", "old"), entry("d/a"), entry("d/b"))), "image")
        template = maker.new().from_template("image").run_cmd("rm -r /d; mkdir /d", user="root")
        maker.build(template.run_cmd("touch /d/c", user="root"))
        api.delete("/templates/image").expect(204)
        (running, first), (paused, second) = (create(api, templateID="app") for _ in range(2))
        output(first, "echo mine >note")
        saved = snapshot(api, running)
        pause(api, paused, "filesystem")

        maker.load(saying("new"))
        server.restart()
        resume(api, paused)
        assert [output(x, "cat /word; ls /d") for x in (first, second)] == ["oldc"] * 2
        assert maker.sh("cat /word") == "new"

        assert "kill it first" in refusal(api.delete("/templates/app"), 400)
        for box in running, paused:
            api.delete(f"/sandboxes/{box}").expect(204)
        api.delete("/templates/app").expect(204)
        server.restart()
        assert maker.sh("cat /word note", saved) == "oldmine"
        wait_for(lambda: not server.records(), "the last sandbox to go")
        api.delete(f"/templates/{saved}").expect(204)
        server.restart()  # Otherwise the image would go within a minute.
        wait_for_disks(server, set())


def test_a_tenant_has_nothing_of_anothers_templates(maker, hutch):
    other = Maker(maker.server, hutch, maker.context)
    maker.write({"file": "private"})
    made = maker.build(maker.base().copy("file", "."))
    template = f"/templates/{made.template_id}"
    (upload,) = maker.server.state.glob("data/uploads/*/*")
    files = upload.name.removeprefix(f"{made.template_id}.")

    assert other.api.get("/templates").expect(200) == []
    for method, path, body in [
        ("GET", f"/v2{template}", None),
        ("GET", f"{template}/builds", None),
        ("GET", f"{template}/tags", None),
        ("GET", f"{template}/files/{files}", None),
        ("GET", f"{template}/builds/{made.build_id}/status", None),
        ("POST", f"/v2{template}/builds/{made.build_id}", {}),
        ("GET", "/templates/aliases/app", None),
        ("POST", "/templates/tags", {"target": made.template_id, "tags": ["x"]}),
        ("DELETE", "/templates/tags", {"name": made.template_id, "tags": ["x"]}),
        ("DELETE", template, None),
        ("POST", "/v2/sandboxes", {"templateID": made.template_id}),
    ]:
        refusal(other.api.request(method, path, body), 404)
    with pytest.raises(BuildException, match="not found"):
        other.build(other.new().from_template(made.template_id))
    refusal(other.api.get(f"/templates/app/builds/{made.build_id}/status"), 404)
    refusal(try_create(other.api, templateID=f"app:{made.build_id}"), 404)
    assert not other.api.get(f"/templates/app/files/{files}").expect(201)["present"]

    assert other.build(other.base().copy("file", ".")).template_id != made.template_id
    assert other.cached() == []
    other.erase()
    assert maker.sh("cat file") == "private"


def test_erasing_a_tenant_removes_its_templates_even_during_a_build(maker, hutch):
    other = Maker(maker.server, hutch, maker.context)
    other.load(saying("one"))
    snapshot(other.api, create(other.api, templateID="app")[0])
    stuck(other)
    other.erase()
    wait_for_disks(maker.server, set())
    assert not list(maker.server.state.glob("data/uploads/*"))


@pytest.mark.concurrent
def test_sandboxes_start_while_their_template_is_rebuilt(maker):
    def rebuild(word):
        for _ in range(3):
            maker.build(writing(maker, word), skip_cache=True)

    def read():
        return {maker.sh("cat /word") for _ in range(15)}

    maker.build(writing(maker, "a"))
    *_, first, second = at_once([*(functools.partial(rebuild, x) for x in "ab"), read, read])
    assert first | second <= {"a", "b"}


def test_a_template_derived_from_the_interpreter_runs_code(interpreter_template, maker):
    maker.write({"helper.py": "answer = 42"})
    template = maker.new().from_template("code-interpreter-v1").copy("helper.py", ".")
    maker.build(template.set_envs({"MARK": "derived"}))
    with Interpreter.create("app", **maker.options) as sandbox:
        code = "import helper, os; print(helper.answer, os.environ['MARK'])"
        assert printed(sandbox, code) == "42 derived\n"
