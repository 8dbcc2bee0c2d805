"""What forks and snapshots carry over, on both storage drivers."""

import json
import time

import pytest
from helpers import (
    PROCESS,
    create,
    each_pause,
    epoch,
    fork,
    host_pids,
    output,
    pause,
    python_command,
    resume,
    snapshot,
    state_of,
    status_field,
    tenant,
    wait_until_removed,
)
from server import SMALL_POOL, Server
from waiting import wait_for

DRIVERS = {"btrfs": SMALL_POOL | {"driver": "btrfs"}, "directory": {"driver": "directory"}}

# At any one moment there is an unbroken run of numbered files, and all but the last hold their own
# number. They are new files, since btrfs can save a file's name before its data.
WINDOW = 200
WRITE_A_SEQUENCE = python_command(f"""
    import itertools, os, pathlib
    for number in itertools.count():
        pathlib.Path("sequence", str(number)).write_text(str(number))
        if number >= {WINDOW}:
            os.unlink(f"sequence/{{number - {WINDOW}}}")
""")
READ_THE_SEQUENCE = python_command("""
    import json, pathlib
    files = pathlib.Path("sequence").iterdir()
    print(json.dumps(sorted((int(file.name), file.read_text()) for file in files)))
""")

CHANGES = """
    rm /etc/debian_version
    rm -r /usr/share/common-licenses
    mv /etc/apt /etc/renamed
    rm -r /etc/skel && mkdir /etc/skel && touch /etc/skel/only
    mkdir /work/tree && cd /work/tree
    echo owned > owned && chown 1234:5678 owned && chmod 4750 owned && touch -d @1000000 owned
    ln owned linked && ln -s /nowhere dangling && mkfifo fifo && truncate -s 1G sparse
    mkdir -m 0 closed && echo odd > '📄 报告 50%+.txt'
    python3 -c 'import os; os.setxattr("owned", "user.colour", b"red")'
"""
INSPECTION = """
    ls -d /etc/debian_version /usr/share/common-licenses /etc/apt 2>&1 || true
    find /etc/renamed /etc/skel /work/tree -printf '%p %y %m %U:%G %l\\n' | sort
    cd /work/tree && stat -c '%h %Y %s' owned && stat -c '%s %b' sparse && cat *.txt
    python3 -c 'import os; print(os.listxattr("owned"), os.getxattr("owned", "user.colour"))'
"""


def as_root(script):
    return f"sudo sh -e <<'END'\n{script}\nEND"


def by_fork(api, sandbox_id):
    return fork(api, sandbox_id)[0]


def by_fork_of_several(api, sandbox_id):
    return fork(api, sandbox_id, count=2)[1]


def by_snapshot(api, sandbox_id):
    return create(api, templateID=snapshot(api, sandbox_id))


each_way = pytest.mark.parametrize("copy", [by_fork, by_fork_of_several, by_snapshot])


@pytest.fixture(scope="module", params=DRIVERS)
def server(request):
    with Server(storage=DRIVERS[request.param]) as driven:
        yield driven


@pytest.fixture
def api(server):
    """After each test, erasing its tenant must leave no disk behind."""
    yield tenant(server, "copier")
    server.operator.delete("/v1/tenants/copier").expect(204)
    wait_for(lambda: not server.disks(), "every disk to go")


@each_way
def test_a_copy_holds_one_moment_of_a_source_that_is_writing(api, copy):
    def newest():
        return max(map(int, output(source, "ls sequence").split()), default=0)

    source_id, source = create(api)
    output(source, f"mkdir sequence; {WRITE_A_SEQUENCE} > /dev/null 2>&1 &")
    last = WINDOW
    for _ in range(3):
        wait_for(lambda before=last: newest() > before, "more writing")
        reached = max(last, newest())
        *whole, (last, _) = json.loads(output(copy(api, source_id)[1], READ_THE_SEQUENCE))
        assert last >= reached and len(whole) in (WINDOW - 1, WINDOW)
        assert whole == [[number, str(number)] for number in range(last - len(whole), last)]


@each_way
def test_every_kind_of_change_is_carried_over_and_on_to_the_next_copy(api, copy):
    sandbox_id, source = create(api)
    output(source, as_root(CHANGES))
    expected = output(source, as_root(INSPECTION))
    assert expected.count("No such file") == 3
    assert "/etc/renamed/apt.conf.d d" in expected and "owned f 4750 1234:5678" in expected

    for _ in range(2):
        sandbox_id, copied = copy(api, sandbox_id)
        assert output(copied, as_root(INSPECTION)) == expected


@each_way
def test_a_copy_has_its_own_files_token_and_user_ids_and_none_of_the_processes(api, copy):
    source_id, source = create(api, envVars={"SECRET": "kept"})
    output(source, "echo shared > note; sleep 600 > /dev/null 2>&1 &")
    copy_id, copied = copy(api, source_id)
    output(source, "echo source >> note; pgrep sleep")
    output(copied, "echo $SECRET $E2B_SANDBOX_ID >> note; ! pgrep sleep")
    assert output(source, "cat note") == "shared\nsource"
    assert output(copied, "cat note; stat -c %U note") == f"shared\nkept {copy_id}\nuser"

    for sandbox_id, other in ((source_id, copied), (copy_id, source)):
        intruder = api.inside(sandbox_id, other.headers["X-Access-Token"])
        intruder.post(PROCESS + "List", {}).expect(401)
    guests = [host_pids(sandbox_id)["hutch-guest"] for sandbox_id in (source_id, copy_id)]
    assert len({status_field(guest, "Uid") for guest in guests}) == 2


@each_way
def test_a_copy_is_held_to_its_sources_memory_limit(api, copy):
    _, copied = copy(api, create(api, memoryMB=64)[0])
    hog = python_command("b'x' * (128 << 20)")
    assert output(copied, f"{hog}; echo $?") == "137"


def test_a_fork_keeps_its_sources_settings_but_not_its_deadline(api):
    settings = {"cpuCount": 1, "memoryMB": 128, "autoPause": True, "pausedRetentionSeconds": 900}
    metadata = {"colour": "red", "hutch.disk_mb": "64"}
    source_id, _ = create(api, **settings, metadata=metadata, timeout=900)
    copies = fork(api, source_id, count=3, timeout=100)
    assert len({copy_id for copy_id, _ in copies}) == 3

    source = api.get(f"/sandboxes/{source_id}").expect(200)
    for copy_id, _ in copies:
        detail = api.get(f"/sandboxes/{copy_id}").expect(200)
        differing = {name for name in source | detail if source.get(name) != detail.get(name)}
        assert differing == {"sandboxID", "envdAccessToken", "startedAt", "endAt"}
        assert epoch(detail["endAt"]) == pytest.approx(time.time() + 100, abs=30)


def test_removing_a_source_or_a_snapshot_harms_no_copy(server, api):
    source_id, source = create(api)
    digest = output(source, "head -c 8M /dev/urandom > data; sha256sum data")
    saved = snapshot(api, source_id)
    copies = [by_fork(api, source_id)]
    api.delete(f"/sandboxes/{source_id}").expect(204)
    wait_until_removed(server, source_id)

    copies.append(create(api, templateID=saved))
    api.delete(f"/templates/{saved}").expect(204)
    wait_until_removed(server, saved.removesuffix(":default"))
    for copy_id, copied in copies:
        pause(api, copy_id, "filesystem")
        resume(api, copy_id)
        assert output(copied, "sha256sum data") == digest


@each_pause
def test_a_paused_sandbox_can_be_saved_and_stays_paused(api, kind):
    source_id, source = create(api)
    output(source, "echo kept > note")
    pause(api, source_id, kind)
    assert output(by_snapshot(api, source_id)[1], "cat note") == "kept"
    assert state_of(api, source_id) == kind


def test_a_disk_whose_overlay_has_been_at_work_can_be_mounted_again(api):
    """An overlay leaves marks and whiteouts in its work directory, which must be cleared."""
    sandbox_id, envd = create(api)
    for name in ("debian_version", "issue", "issue.net"):
        output(envd, f"sudo rm /etc/{name}")
        sandbox_id, envd = by_fork(api, sandbox_id)
        pause(api, sandbox_id, "filesystem")
        resume(api, sandbox_id)
        assert output(envd, f"test ! -e /etc/{name} && touch note && echo writable") == "writable"
