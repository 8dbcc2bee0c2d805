"""The network, templates, volumes and host folders, each of which asks more of the kernel."""

import pytest
from e2b import CommandExitException, Template
from hutch import only_rootful


def test_sandbox_reaches_a_server_in_the_machine_until_its_policy_changes(machine, sandbox):
    machine.start_site()
    fetch = "curl --silent --show-error --header 'Token: echoed' https://site.test"
    assert sandbox.commands.run(fetch).stdout == "echoed"
    sandbox.update_network({"allow_out": ["other.test"]})
    with pytest.raises(CommandExitException, match="Could not resolve"):
        sandbox.commands.run(fetch)


def test_built_template_has_what_its_steps_added_and_not_what_they_removed(hutch, tmp_path):
    (tmp_path / "note").write_text("copied\n")
    template = Template(file_context_path=tmp_path).from_base_image().copy("note", "/opt/note")
    change = "rm /etc/issue; mv /usr/share/git-core /usr/share/moved"
    hutch.build(template.run_cmd(change, user="root"), "mine")

    look = "cat /opt/note; ls -d /etc/issue /usr/share/{git-core,moved}/templates; true"
    assert hutch.create("mine").commands.run(look).stdout == "copied\n/usr/share/moved/templates\n"


def test_volume_is_shared_by_sandboxes_and_the_api_with_the_same_owners(hutch):
    volume = hutch.volume("shared")
    volume.write_file("/note", "api\n")
    first, second = (hutch.create(volume_mounts={"/data": volume}) for _ in range(2))
    first.commands.run("echo first >>/data/note; sudo touch /data/root")
    assert second.commands.run("stat --format=%U /data/{note,root}").stdout == "user\nroot\n"
    assert volume.read_file("/note") == "api\nfirst\n"


@only_rootful
def test_host_folder_gets_plain_files_of_its_owners_and_keeps_its_hooks(machine, hutch):
    machine.run("mkdir -p /srv/project/.git; chown -R 4242:4343 /srv/project")
    script = "touch new; chmod 4755 new; ! touch .git/hooks/pre-commit"
    machine.run(f"hutch run -n --mount /srv/project sh -c '{script}'")
    assert machine.run("stat --format=%u:%g:%a /srv/project/new") == "4242:4343:644"
    refusal = machine.attempt("hutch run -n --mount /srv/project:ro -u root touch other 2>&1")
    assert "Read-only" in refusal[1]
