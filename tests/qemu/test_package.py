"""The Debian package and its unit, under a real systemd."""

from hutch import only_rootful
from terminal import PATIENCE_S
from waiting import wait_for

INSTALL = "dpkg --install /opt/hutch/hutch_*.deb"


def show(machine, name):
    return machine.run(f"systemctl show --value --property {name} hutch")


@only_rootful
def test_sandboxes_outlive_a_restart_an_upgrade_a_crash_and_a_removal(machine, hutch):
    hutch.stop()
    listen = f"echo listen: 127.0.0.1:{machine.port}"
    machine.run(f"{listen} | cat - {hutch.config} >/etc/hutch/hutch.yaml")
    try:
        machine.run(INSTALL)
        assert (show(machine, "ActiveState"), show(machine, "UnitFileState")) == (
            "active",
            "enabled",
        )
        assert hutch.url in machine.run("/usr/bin/hutch env")
        sandboxes = hutch.create(), hutch.create_local()
        sleepers = [each.commands.run("sleep 9999 & echo $!").stdout for each in sandboxes]

        for event in (
            "systemctl restart hutch",
            INSTALL,
            "pkill -KILL --parent $(systemctl show --value --property MainPID hutch) hutch-warden",
            f"dpkg --remove hutch | grep 'still running' && {INSTALL}",
        ):
            earlier = show(machine, "MainPID")
            machine.run(event)
            wait_for(
                lambda earlier=earlier: (
                    show(machine, "MainPID") != earlier
                    and show(machine, "StatusText") == "ready"
                    and show(machine, "ActiveState") == "active"
                ),
                f"a new server after `{event}`",
                PATIENCE_S,
            )
            for sandbox, sleeper in zip(sandboxes, sleepers, strict=True):
                sandbox.commands.run(f"kill -0 {sleeper}")

        earlier = show(machine, "MainPID")
        machine.run("systemctl reload hutch")
        machine.wait_until("journalctl --unit hutch | grep 'no certificate to reload'")
        assert show(machine, "MainPID") == earlier
        assert machine.run("/usr/bin/hutch run echo new") == "new"
    finally:
        print(machine.run("journalctl --unit hutch; dpkg --purge hutch; rm /etc/hutch/hutch.yaml"))
