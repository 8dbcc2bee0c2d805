"""Lists all that one server holds on the host, whether or not its own records know of it."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from helpers import create, idle_footprint
from server import name_of, parents
from waiting import PATIENCE_S, wait_for

# What is kept on purpose of sandboxes that have ended, and of calls that have returned.
HISTORY = {
    "endings": "true",
    "events": "sandbox IN (SELECT id FROM endings)",
    "bindings": "sandbox IN (SELECT id FROM endings)",
    "actions": "outcome != 'running'",
    "sqlite_sequence": "true",
}


class Leak(AssertionError):
    def __init__(self, found):
        super().__init__(f"leaked: {found}")
        self.found = found


def instance_of(server):
    """The name that its cgroups and its claims on ids carry."""
    state = server.state.stat()
    return f"{state.st_dev:x}-{state.st_ino:x}"


def read_each(paths, read):
    """Passes over those that go meanwhile, as other servers' do."""
    for path in paths:
        with suppress(OSError):
            yield path, read(path)


def processes(server):
    """Those in its cgroups, and those that have yet to join one and so work in its state."""
    root = f"hutch-{instance_of(server)}"

    def is_ours(pid):
        if f"{root}/" in Path(f"/proc/{pid}/cgroup").read_text():
            return True
        return os.readlink(f"/proc/{pid}/cwd").startswith(str(server.state))

    table = parents()
    found = {pid for pid, ours in read_each(table, is_ours) if ours}
    return found | {pid for pid, parent in table.items() if parent in found}  # Zombies too.


def mounts(server):
    """Those in its state that we or the warden see. A sandbox's own hold the loop device."""
    viewers = ["self", server.warden_pid] if server.process else ["self"]
    tables = "".join(Path(f"/proc/{viewer}/mountinfo").read_text() for viewer in viewers)
    points = [line.split()[4] for line in tables.splitlines()]
    return [point for point in points if point.startswith(str(server.directory))]


def cgroups(server):
    root = f"/hutch-{instance_of(server)}"
    walk = os.walk("/sys/fs/cgroup")
    return [path for path, _, _ in walk if f"{root}/" in f"{path}/" or f"{root}.scope" in path]


def loop_devices(server):
    backing = read_each(Path("/sys/block").glob("loop*/loop/backing_file"), Path.read_text)
    return [path.parts[3] for path, file in backing if server.directory.name in file]


def id_ranges(server):
    claims = read_each(Path("/run/hutch/ranges").iterdir(), os.readlink)
    return [owner for _, owner in claims if owner.startswith(f"{instance_of(server)}/")]


def files(server):
    """In the state directory as the warden sees it, where a disk counts as one."""
    top, found = f"/proc/{server.warden_pid}/cwd/", []
    for above, directories, names in os.walk(top):
        found += [os.path.join(above, name).removeprefix(top) for name in directories + names]
        if above == f"{top}disks":
            directories.clear()
    return found


def query(server, sql):
    with closing(sqlite3.connect(f"file:{server.state}/data/hutch.db?mode=ro", uri=True)) as db:
        return db.execute(sql).fetchall()


def rows(server):
    return [
        f"{table} {row[0]}"
        for (table,) in query(server, "SELECT name FROM sqlite_master WHERE type = 'table'")
        for row in query(server, f"SELECT * FROM {table} WHERE NOT {HISTORY.get(table, 'false')}")
    ]


def descriptors(pid):
    return [target for _, target in read_each(Path(f"/proc/{pid}/fd").iterdir(), os.readlink)]


def on_the_host(server):
    return {
        "process": [f"{pid} {name_of(pid)}" for pid in processes(server)],
        "mount": mounts(server),
        "cgroup": cgroups(server),
        "loop device": loop_devices(server),
        "id range": id_ranges(server),
    }


def take(server):
    return on_the_host(server) | {
        "file": files(server),
        "row": rows(server),
        "gateway's descriptor": descriptors(server.pid),
        "gateway's thread": os.listdir(f"/proc/{server.pid}/task"),
        "warden's descriptor": descriptors(server.warden_pid),
    }


def take_at_rest(server):
    """A census to compare later ones with, of a server that has no sandbox but all its spares."""
    spares = server.settings["spares"]
    for number in range(max(spares, 1)):
        # Each is of another kind, or a slow one would take the spare that the last had ordered.
        sandbox_id, _ = create(server.api, metadata={"hutch.memory_mb": str(2048 - number)})
        server.api.delete(f"/sandboxes/{sandbox_id}").expect(204)

    def steady():
        idle_footprint(server)
        first, second = take(server), take(server)
        names = [process.split()[1] for process in first["process"]]
        is_ready = names.count("hutch-guest") == spares and names.count("hutch-warden") == 1
        return is_ready and len(server.records()) == spares and first == second and first

    return wait_for(steady, "the server to come to rest")


def check(look, baseline, patience=PATIENCE_S):
    """Waits for there to be no more of each kind than there were: removal follows the reply.

    It goes by number, since spares and descriptors change their names.
    """
    excess = {}

    def is_level():
        excess.clear()
        for kind, found in look().items():
            if len(found) > len(baseline.get(kind, [])):
                excess[kind] = sorted(set(found) - set(baseline.get(kind, []))) or found
        return not excess

    try:
        wait_for(is_level, "leaks to clear", patience)
    except AssertionError:
        if excess:
            raise Leak(excess) from None
        raise


def check_nothing_is_left(server, baseline):
    """Of a server whose sandboxes have all been killed. It is stopped, so that its spares go."""
    check(lambda: take(server), baseline)
    server.stop()
    check(lambda: on_the_host(server), {})
    assert not server.records()
