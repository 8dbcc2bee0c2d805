"""A tenant's own skills: adding them, and how they appear in a sandbox."""

import gzip
import json
import subprocess
import tarfile

import pytest
from helpers import at_once, fork, output, pause, refusal, stored_bytes
from skill_fixtures import add_skill, capsule, manifest, member, new_agent, tar_of
from waiting import wait_for

pytest_plugins = ["cli_fixtures"]

SKILLS = "/workspace/skills"
TAMPERING = [
    f"echo x >>{SKILLS}/greet/run.sh",
    f"touch {SKILLS}/new",
    f"chmod 777 {SKILLS}/greet",
    f"rm {SKILLS}/greet/SKILL.md",
    f"mv {SKILLS} /workspace/aside",
    f"umount {SKILLS}",
    f"mount -o remount,rw {SKILLS}",
]
WHAT_ROOT_CAN_DO = "".join(f"sudo sh -c '{act}' && echo '{act}'; " for act in TAMPERING) + "true"


@pytest.fixture
def agent(server):
    with new_agent(server) as made:
        yield made


def test_the_command_line_adds_a_folder_or_a_capsule(server, agent, hutch, tmp_path):
    hutch.env |= server.env(agent.client.headers["X-API-Key"])
    folder = tmp_path / "greet"
    (folder / ".git").mkdir(parents=True)
    (folder / ".git/config").write_text("token")
    (folder / "SKILL.md").write_text(manifest("greet", "Says héllo " + "é" * 99))
    (folder / "naïve name.txt").write_text("first")
    first = hutch("skill", "add", ".", cwd=folder).strip()
    assert hutch("skill", "ls", "-q").split() == [first]
    assert "Says héllo éé" in hutch("skill", "ls")
    assert sorted(agent.ok("load_skill", cid=first)["skillFiles"]) == [
        f"{SKILLS}/greet/SKILL.md",
        f"{SKILLS}/greet/naïve name.txt",
    ]

    (folder / "naïve name.txt").write_text("second")
    subprocess.run(["tar", "czf", "greet.tar.gz", "./greet"], cwd=tmp_path, check=True)
    second = hutch("skill", "add", tmp_path / "greet.tar.gz").strip()
    assert [skill["cid"] for skill in json.loads(hutch("skill", "ls", "--json"))] == [second]
    assert agent.sh(f"cat {SKILLS}/greet/na*", cid=second) == "second"

    hutch("skill", "rm", "greet")
    assert hutch("skill", "ls", "-q") == ""
    assert "skill greet not found" in hutch.fails("skill", "rm", "greet")
    assert "has no SKILL.md" in hutch.fails("skill", "add", tmp_path)


def link(name, target, kind=tarfile.SYMTYPE):
    return member(f"greet/{name}", kind, linkname=target)


BAD_CAPSULES = {
    "is not a .tar.gz": lambda: b"PK\3\4 a zip",
    "is damaged": lambda: capsule()[:-60],
    "gzipped more than once": lambda: gzip.compress(capsule()),
    "no file called SKILL.md": lambda: tar_of((member("greet/skill.md"), manifest("greet"))),
    "pack the folder itself": lambda: tar_of((member("SKILL.md"), manifest("greet"))),
    "greeting/x is outside": lambda: capsule("greet", member("greeting/x")),
    "line 2: the name is other": lambda: tar_of((member("greet/SKILL.md"), manifest("other"))),
    "greet/../x leads out": lambda: capsule("greet", member("greet/../x")),
    "/greet/x leads out": lambda: capsule("greet", member("/greet/x")),
    "greet/a is a link": lambda: capsule("greet", link("a", "/etc")),
    "greet/b is a link": lambda: capsule("greet", link("b", "../other")),
    "beneath a link": lambda: capsule("greet", link("a", "."), link("a/b", "../x")),
    "greet/h is not a plain": lambda: capsule("greet", link("h", "greet/run.sh", tarfile.LNKTYPE)),
    "greet/p is not a plain": lambda: capsule("greet", member("greet/p", tarfile.FIFOTYPE)),
    "in the capsule twice": lambda: capsule("greet", member("greet/./run.sh")),
    "more than 2000 files": lambda: capsule("greet", *(member(f"greet/{n}") for n in range(2000))),
    "more than 25 MiB": lambda: capsule("greet", (member("greet/big"), "0" * (25 << 20))),
}


def test_a_bad_capsule_is_refused_with_the_reason(agent):
    for words, make in BAD_CAPSULES.items():
        status = 413 if words.startswith("more than") else 400
        assert words in refusal(agent.client.post("/v1/skills", body=make()), status)
    assert agent.client.get("/v1/skills").expect(200) == []


def test_a_loaded_skill_is_under_its_name_and_its_cid(agent):
    cid = add_skill(agent, capsule("greet", link("bin/go", "../run.sh"), member("._greet")))
    loaded = agent.ok("load_skill", cid=cid)
    assert (loaded["name"], loaded["path"]) == ("greet", f"{SKILLS}/greet")
    assert sorted(loaded["skillFiles"]) == [
        f"{SKILLS}/greet/{name}" for name in ("SKILL.md", "bin/go", "run.sh")
    ]
    assert agent.ok("load_skill", cid="greet") == loaded
    assert agent.sh(f"{SKILLS}/greet/run.sh; {SKILLS}/{cid}/bin/go") == "hello\nhello"
    assert agent.sh(f"cd {SKILLS}/greet; stat -c '%U %a' SKILL.md run.sh") == "root 644\nroot 755"
    assert "Run run.sh" in agent.ok("sandbox_read_file", path=f"{SKILLS}/{cid}/SKILL.md")["content"]
    assert agent.artifacts() == []


def test_the_largest_skill_arrives_whole(agent):
    table = "1,2,3,4\n" * ((25 << 17) - 100)
    cid = add_skill(agent, gzip.decompress(capsule("greet", (member("greet/a.csv"), table))))
    assert agent.sh(f"uniq -c {SKILLS}/greet/a.csv", cid=cid) == f"{len(table) // 8} 1,2,3,4"


def test_a_new_version_replaces_the_old_and_its_cid(agent):
    other = add_skill(agent, capsule("other"))
    old = add_skill(agent, capsule("greet", member("greet/gone")))
    agent.sh("true", cid=other)
    agent.sh("true", cid=old)
    new = add_skill(agent, capsule(script="echo again"))
    assert agent.sh(f"{SKILLS}/greet/run.sh; ls {SKILLS}/greet", cid=new).split() == [
        "again",
        "SKILL.md",
        "run.sh",
    ]
    assert set(agent.sh(f"ls {SKILLS}").split()) == {"greet", new, "other", other}
    assert "not found" in agent.refused("load_skill", "not_found", cid=old)


def test_root_cannot_change_a_skill_even_after_a_cold_boot_or_in_a_fork(agent):
    agent.ok("load_skill", cid=add_skill(agent, capsule()))
    assert agent.sh(WHAT_ROOT_CAN_DO) == ""

    box = agent.sandbox()["sandboxId"]
    ((_, copy),) = fork(agent.client, box)
    assert output(copy, f"{WHAT_ROOT_CAN_DO}; {SKILLS}/greet/run.sh").endswith("hello")
    assert "Read-only" in output(copy, f"sudo touch {SKILLS}/new 2>&1; true")

    boot = agent.sh("cat /proc/sys/kernel/random/boot_id")
    pause(agent.client, box, "filesystem")
    assert agent.sh("cat /proc/sys/kernel/random/boot_id") != boot
    assert agent.sh(WHAT_ROOT_CAN_DO) == ""
    assert agent.sh(f"{SKILLS}/other/run.sh", cid=add_skill(agent, capsule("other"))) == "hello"
    assert agent.sh(WHAT_ROOT_CAN_DO) == ""
    assert agent.sh(f"grep -c ' {SKILLS} ' /proc/mounts") == "1"


def test_a_link_in_place_of_the_folder_is_not_followed(agent):
    cid = add_skill(agent, capsule())
    agent.sh(f"sudo ln -s /etc {SKILLS}")
    assert "is in the way" in agent.refused("load_skill", "invalid", cid=cid)
    agent.sh(f"test ! -e /etc/greet && sudo touch /etc/writable && sudo rm {SKILLS}")
    agent.ok("load_skill", cid=cid)


def test_a_folder_of_that_name_stays_writable_where_no_skill_was_loaded(agent):
    agent.sh(f"sudo mkdir {SKILLS}")
    pause(agent.client, agent.sandbox()["sandboxId"], "filesystem")
    assert agent.sh(f"sudo touch {SKILLS}/mine; ls {SKILLS}") == "mine"


@pytest.mark.concurrent
def test_runs_at_once_each_find_their_skill(agent):
    cids = [add_skill(agent, capsule(f"skill-{n}", script=f"echo {n}")) for n in range(4)] * 2
    runs = [lambda cid=cid: agent.sh(f"{SKILLS}/{cid}/run.sh", cid=cid) for cid in cids]
    assert at_once(runs) == list("01230123")
    assert agent.sh(f"grep ' {SKILLS} ' /proc/mounts | grep -c ' ro,'") == "1"


def test_skills_are_listed_and_searched_without_making_a_sandbox(agent):
    greet = add_skill(agent, capsule())
    add_skill(agent, capsule("pdf", description="Fills in Forms"))
    listed = agent.ok("list_skills")["skills"]
    assert listed[0] == {"cid": greet, "name": "greet", "description": "Says hello"}
    assert agent.ok("list_skills", query="forms PDF")["skills"] == listed[1:]
    assert agent.sandbox() is None


def test_a_run_whose_skill_cannot_be_loaded_does_not_start(agent):
    assert "list_skills" in agent.refused(
        "sandbox_run", "not_found", code="touch ran", cid="bafymissing"
    )
    assert "not the cid" in agent.refused("sandbox_run", "invalid", code="touch ran", cid="../data")
    assert agent.sh("ls") == "output"


def test_one_tenant_has_no_use_of_anothers_skills(server, agent):
    cid = add_skill(agent, capsule())
    with new_agent(server) as other:
        assert other.client.get("/v1/skills").expect(200) == other.ok("list_skills")["skills"] == []
        for which in cid, "greet":
            other.refused("load_skill", "not_found", cid=which)
            other.client.delete(f"/v1/skills/{which}").expect(404)
        assert add_skill(other, capsule()) == cid
    agent.ok("load_skill", cid=cid)


def test_a_tenant_at_its_limit_can_only_replace_a_skill(agent):
    for number in range(200):
        add_skill(agent, capsule(f"skill-{number}", description="x" * 1000))
    assert "200 skills" in refusal(agent.client.post("/v1/skills", body=capsule()), 429)
    add_skill(agent, capsule("skill-0"))
    listed = agent.ok("list_skills")
    assert listed["truncated"]
    assert 40_000 < len(json.dumps(listed)) < 51_000


def test_a_skill_is_kept_until_it_is_removed_or_its_tenant_erased(make_server):
    server = make_server(artifacts={"history_s": 1})
    blobs = server.state / "data/blobs"
    with new_agent(server) as agent:
        kept = add_skill(agent, capsule(description="A description to forget"))
        agent.client.delete(f"/v1/skills/{add_skill(agent, capsule('other'))}").expect(204)
        wait_for(lambda: len(list(blobs.iterdir())) == 1, "the removed skill to be collected")
        server.kill()
        server.start()
        assert agent.sh(f"{SKILLS}/greet/run.sh", cid=kept) == "hello"
    assert list(blobs.iterdir()) == []
    assert b"A description to forget" not in stored_bytes(server)
