"""Everyday use, and that the machine is the kind that these tests are for."""

import os

from e2b import PtySize
from hutch import only_rootful
from raw import Client
from terminal import PATIENCE_S
from waiting import wait_for


def test_machine_is_stock_debian_with_no_network(machine):
    assert machine.run("uname --kernel-release").startswith("6.1.")
    assert machine.run("stat --file-system --format=%T /sys/fs/cgroup") == "cgroup2fs"
    assert machine.run("ls /sys/class/net") == "lo"


def test_gateway_stays_in_the_login_session_and_the_rest_get_a_scope(machine, hutch, sandbox):
    session = hutch.terminal.run("echo session-$XDG_SESSION_ID.scope")
    assert machine.run(f"cat /proc/{hutch.pid}/cgroup").endswith(session)
    machine.run(f"grep --line-regexp {hutch.warden_pid} {hutch.scope}/hutch.server/cgroup.procs")
    guest = machine.run(f"cat {hutch.cgroup(sandbox)}/guest/cgroup.procs")
    assert machine.run(f"cat /proc/{guest}/comm") == "hutch-guest"


def test_command_sees_nothing_of_the_hosts_cgroups(sandbox):
    assert sandbox.commands.run("cat /proc/self/cgroup").stdout == "0::/\n"


@only_rootful
def test_core_dumps_are_kept_from_the_host_under_sudos_limit(hutch):
    """Root in a container, where the other tests may run, cannot raise a hard limit."""
    hutch.stop()
    hutch.start("prlimit --core=0:0")
    limits = hutch.create().commands.run("prlimit --core --raw --noheadings --output SOFT,HARD")
    assert limits.stdout == "1 1\n"


def test_terminal_has_its_size_and_takes_input(sandbox):
    terminal = sandbox.pty.create(PtySize(rows=31, cols=97))
    sandbox.pty.send_stdin(terminal.pid, b"tty; stty size; exit\n")
    screen = []
    terminal.wait(on_pty=screen.append)
    assert b"/dev/pts/0\r\n31 97\r\n" in b"".join(screen)


def test_upload_belongs_to_the_user_and_comes_back_whole(sandbox):
    content = os.urandom(3 << 20)
    sandbox.files.write("new/upload.bin", content)
    facts = sandbox.commands.run("stat --format='%U %s' new/upload.bin").stdout
    assert facts == f"user {len(content)}\n"
    assert sandbox.files.read("new/upload.bin", format="bytes") == content


def test_sudo_changes_the_template_for_one_sandbox_only(hutch, sandbox):
    change = "sudo sh -c 'echo mine >/etc/issue; mv /usr/share/git-core /usr/share/moved; id -u'"
    result = sandbox.commands.run(change)
    assert (result.stdout, result.stderr) == ("0\n", "")

    look = "cat /etc/issue; ls /usr/share/{git-core,moved}/templates -d; true"
    assert sandbox.commands.run(look).stdout == "mine\n/usr/share/moved/templates\n"
    untouched = hutch.create().commands.run(look).stdout
    assert untouched.startswith("Debian") and untouched.endswith("/git-core/templates\n")


def test_preview_reaches_a_server_on_the_sandboxs_loopback(machine, sandbox):
    sandbox.files.write("page.txt", "previewed")
    serve = "exec python3 -m http.server --bind 127.0.0.1 8000"
    sandbox.commands.run(serve, background=True, timeout=0).disconnect()

    visitor = Client(machine.url, {"Host": f"8000-{sandbox.sandbox_id}.localhost"})
    wait_for(lambda: visitor.get("/").status != 502, "the server to listen", PATIENCE_S)
    assert visitor.get("/page.txt").body == b"previewed"


def test_metrics_follow_cpu_memory_and_disk(hutch):
    sandbox = hutch.create(cpus=1, memory_mb=256, disk_mb=64)
    idle = sandbox.get_metrics()[-1]
    assert (idle.cpu_count, idle.mem_total, idle.disk_total) == (1, 256 << 20, 64 << 20)
    assert max(idle.mem_used, idle.mem_cache, idle.disk_used) < 16 << 20

    hog = "held = b'x' * (64 << 20)\nwhile True: pass"
    work = f'head -c 16M /dev/zero >data; exec python3 -c "{hog}"'
    worker = sandbox.commands.run(work, background=True, timeout=0)

    def busy_sample():
        sample = sandbox.get_metrics()[-1]
        shows = sample.mem_used >= 64 << 20 and sample.disk_used >= 16 << 20
        return shows and sample.cpu_used_pct > 20 and sample

    busy = wait_for(busy_sample, "the work to show", PATIENCE_S)
    assert busy.mem_cache >= 16 << 20
    assert busy.disk_used < 40 << 20

    worker.kill()
    wait_for(lambda: sandbox.get_metrics()[-1].cpu_used_pct < 1, "it to be idle", PATIENCE_S)


def test_kill_leaves_no_process_cgroup_or_disk(machine, hutch, sandbox):
    sandbox.commands.run("sleep 7001 & sudo setsid --fork sleep 7001")
    machine.wait_until("test $(pgrep --count --full --exact 'sleep 7001') = 2")
    machine.run(f"test -d {hutch.cgroup(sandbox)}")

    sandbox.kill()
    hutch.wait_until_removed(sandbox)
    machine.run("! pgrep --full 'sleep 7001'")


def test_scope_goes_with_the_last_sandbox_and_the_server(machine, hutch, sandbox):
    sandbox.kill()
    hutch.wait_until_removed(sandbox)
    machine.run(f"test -d {hutch.scope}")

    hutch.stop()
    machine.wait_until("! find /sys/fs/cgroup -name 'hutch*' | grep .")
    machine.wait_until("! losetup --list | grep pool.img")
    assert hutch.terminal.run(f"systemctl {hutch.manager} list-units -a --no-legend 'hutch*'") == ""
