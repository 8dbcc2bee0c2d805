"""What tests of several topics share."""

import base64
import json
import os
import shlex
import subprocess
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import pytest
from e2b import CommandExitException, Sandbox
from server import SANITIZER_REPORT, parents
from waiting import PATIENCE_S, wait_for

MIB = 1024 * 1024
PROCESS = "/process.Process/"
FILESYSTEM = "/filesystem.Filesystem/"
OCTET_STREAM = {"Content-Type": "application/octet-stream"}
MULTIPART = {"Content-Type": "multipart/form-data; boundary=boundary"}
LEAVE_A_LISTENER = (
    'python3 -c \'import os, socket, time; s = socket.create_server(("127.0.0.1", 8000)); '
    "os.fork() or time.sleep(600)' >/dev/null 2>&1"
)

each_pause = pytest.mark.parametrize("kind", ["full", "filesystem"])


def at_once(jobs):
    """Runs each job in a thread of its own, all released together, and returns their results."""
    barrier = threading.Barrier(len(jobs))

    def run(job):
        barrier.wait()
        return job()

    with ThreadPoolExecutor(len(jobs)) as threads:
        return list(threads.map(run, jobs))


# Through the SDK


def sdk_options(server, key=None):
    """Points one SDK call at a server other than the shared one, or gives it another key."""
    return {
        "api_url": server.url,
        "sandbox_url": server.url,
        "domain": server.env()["E2B_DOMAIN"],
        "api_key": key or server.key,
    }


def create_on(server, key=None, **options):
    return Sandbox.create(**sdk_options(server, key), **options)


def sh(sandbox, command, **options):
    """The output of a command that must succeed."""
    return sandbox.commands.run(command, **options).stdout.strip()


def attempt(sandbox, command, **options):
    """The result of a command that may fail."""
    try:
        return sandbox.commands.run(command, **options)
    except CommandExitException as failure:
        return failure


def python_command(source):
    return "python3 -c " + shlex.quote(textwrap.dedent(source))


def count_processes(sandbox, name):
    return int(attempt(sandbox, f"pgrep --count --exact {name}").stdout)


# Over plain HTTP


def create(api, **fields):
    """Creates a sandbox, and returns its id and a client of its RPCs and files."""
    made = api.post("/v2/sandboxes", {"templateID": "base", **fields}).expect(201)
    return made["sandboxID"], api.inside(made["sandboxID"], made["envdAccessToken"])


def try_create(api, **fields):
    return api.post("/v2/sandboxes", {"templateID": "base", **fields})


def pause(api, sandbox_id, kind="full"):
    api.post(f"/sandboxes/{sandbox_id}/pause", {"memory": kind == "full"}).expect(204)


def resume(api, sandbox_id, **fields):
    api.post(f"/v2/sandboxes/{sandbox_id}/connect", fields).expect(201)


def state_of(api, sandbox_id):
    """Either "running", or the kind of pause: "full" or "filesystem"."""
    detail = api.get(f"/sandboxes/{sandbox_id}").expect(200)
    return detail["pauseMode"] if detail["state"] == "paused" else detail["state"]


def wait_for_state(api, sandbox_id, state):
    wait_for(lambda: state_of(api, sandbox_id) == state, f"the sandbox's state to be {state}")


def fork(api, sandbox_id, **fields):
    """Each copy, as `create` would return it."""
    results = api.post(f"/sandboxes/{sandbox_id}/fork", fields).expect(201)
    assert all("sandbox" in result for result in results), results
    copies = [result["sandbox"] for result in results]
    return [(c["sandboxID"], api.inside(c["sandboxID"], c["envdAccessToken"])) for c in copies]


def snapshot(api, sandbox_id, **fields):
    return api.post(f"/sandboxes/{sandbox_id}/snapshots", fields).expect(201)["snapshotID"]


def listed_snapshots(api, **query):
    return [item["snapshotID"] for item in api.get("/snapshots", query=query).expect(200)]


def log_of(api, sandbox_id, **query):
    log = api.get(f"/sandboxes/{sandbox_id}/logs", query=query).expect(200)
    return [entry["message"] for entry in log["logEntries"]]


def reasons_for_ending(api):
    ended = api.get("/v1/ended-sandboxes").expect(200)
    return {item["sandboxID"]: item["reason"] for item in ended}


def envd_of(server, sandbox):
    detail = server.api.get(f"/sandboxes/{sandbox.sandbox_id}").expect(200)
    return server.api.inside(sandbox.sandbox_id, detail["envdAccessToken"])


def new_key(server, name, **fields):
    return server.operator.post("/v1/keys", {"name": name, **fields}).expect(201)


def tenant(server, name):
    """A client of a new tenant."""
    return server.api.with_key(new_key(server, name)["key"])


def listed_ids(api, **query):
    return [item["sandboxID"] for item in api.get("/v2/sandboxes", query=query).expect(200)]


def is_running(envd):
    status = envd.get("/health").status
    assert status in (204, 502)
    return status == 204


def start(envd, script, headers=None, **fields):
    """Starts a shell script, and returns its pid and the rest of its stream."""
    request = {"process": {"cmd": "/bin/sh", "args": ["-c", script]}, **fields}
    stream = envd.stream(PROCESS + "Start", request, headers)
    return next(stream)["event"]["start"]["pid"], stream


def collect(stream):
    """Reads a command's stream to its close. Returns each kind of output, and the "end" event."""
    found = {"stdout": b"", "stderr": b"", "pty": b""}
    with stream:
        for event in (message["event"] for message in stream):
            for kind, data in event.get("data", {}).items():
                found[kind] += base64.b64decode(data)
            if "end" in event:
                found["end"] = event["end"]
    return found


def output(envd, script):
    found = collect(start(envd, script)[1])
    assert found["end"]["status"] == "exit status 0", found
    return found["stdout"].decode().strip()


def b64(data):
    return base64.b64encode(data).decode()


def multipart(*parts):
    """A body for the MULTIPART header, from parts of the form (name, filename or None, data)."""
    body = b""
    for name, filename, data in parts:
        named = f'name="{name}"' + (f'; filename="{filename}"' if filename else "")
        body += f"--boundary\r\nContent-Disposition: form-data; {named}\r\n\r\n".encode()
        body += data + b"\r\n"
    return body + b"--boundary--\r\n"


def refusal(reply, status):
    """Checks that a reply is an error in E2B's form, and returns its message."""
    body = reply.expect(status)
    assert body["code"] == status
    assert body["message"]
    return body["message"]


def rpc_refusal(reply):
    """Checks that a reply is an error in Connect's form, and returns its code."""
    statuses = {
        "invalid_argument": 400,
        "failed_precondition": 400,
        "unauthenticated": 401,
        "permission_denied": 403,
        "not_found": 404,
        "already_exists": 409,
        "resource_exhausted": 429,
        "internal": 500,
        "unimplemented": 501,
    }
    body = reply.json()
    assert reply.status == statuses.get(body.get("code")), reply
    assert body["message"]
    return body["code"]


def epoch(moment):
    return (datetime.fromisoformat(moment) if isinstance(moment, str) else moment).timestamp()


def seconds_left(sandbox):
    return epoch(sandbox.get_info().end_at) - time.time()


# From the host's side


def refused_start(server, settings=None):
    """The complaint of a server that must refuse to start. `settings` is the file's text."""
    server.config.write_text(settings or json.dumps(server.settings))
    result = subprocess.run(server.command(), capture_output=True, text=True, timeout=PATIENCE_S)
    assert result.returncode in (1, 2), result
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr
    return result.stderr


def status_field(pid, name):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line for line in lines if line.startswith(name + ":")).split()[1]


def peak_memory_mb(pid):
    return int(status_field(pid, "VmHWM")) / 1024


def footprint(server):
    """How many threads and descriptors the gateway has."""
    return {
        kind: len(list(Path(f"/proc/{server.pid}/{kind}").iterdir())) for kind in ("task", "fd")
    }


def idle_footprint(server):
    """Its footprint once it has closed every connection, so that none can hide a leak."""
    port = f":{server.api.address[1]:04X}"

    def only_listening():
        rows = [
            line.split()
            for line in Path(f"/proc/{server.pid}/net/tcp").read_text().splitlines()[1:]
        ]
        return sum(row[1].endswith(port) and row[9] != "0" for row in rows) == 1

    wait_for(only_listening, "the server to close its connections")
    return footprint(server)


def wait_for_footprint(server, level):
    wait_for(
        lambda: all(count <= level[kind] for kind, count in footprint(server).items()),
        f"threads and descriptors to return to {level}",
    )


def host_pids(sandbox_id):
    """The sandbox's processes by their names on the host, found through their cgroups."""
    found = {}
    for pid in parents():
        try:
            if sandbox_id in Path(f"/proc/{pid}/cgroup").read_text():
                found[Path(f"/proc/{pid}/comm").read_text().strip()] = pid
        except (FileNotFoundError, ProcessLookupError):
            continue
    return found


def traces(server, sandbox_id):
    """The kinds of thing that the host holds for a sandbox."""
    state = Path(f"/proc/{server.warden_pid}/cwd")  # Only the warden sees the pool's mount.
    present = {
        "record": (state / "records" / sandbox_id).exists(),
        "socket": (state / "sockets" / f"{sandbox_id}.sock").exists(),
        "disk": (state / "disks" / sandbox_id).exists(),
        "cgroup": bool(cgroups_of(sandbox_id)),
        "id range": bool(range_claims(sandbox_id)),
        "process": bool(host_pids(sandbox_id)),
    }
    return {kind for kind, there in present.items() if there}


ALL_TRACES = {"record", "socket", "disk", "cgroup", "id range", "process"}


def cgroups_of(sandbox_id):
    """The directories of its cgroups, children first."""
    walk = os.walk("/sys/fs/cgroup", topdown=False)
    return [Path(path) for path, _, _ in walk if sandbox_id in path]


def range_claims(sandbox_id):
    claims = []
    for claim in Path("/run/hutch/ranges").iterdir():
        with suppress(FileNotFoundError):
            if os.readlink(claim).endswith(sandbox_id):
                claims.append(claim)
    return claims


def wait_until_removed(server, sandbox_id):
    wait_for(
        lambda: sandbox_id not in server.records() | server.disks(), f"{sandbox_id} to be removed"
    )
    assert traces(server, sandbox_id) == set()


def stored_bytes(server):
    """All that is in the database's files, live or not."""
    return b"".join(path.read_bytes() for path in server.state.glob("data/hutch.db*"))
