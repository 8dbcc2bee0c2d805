"""One tenant's part of the random workload: each step is a request, and a change to the model."""

import hashlib
from collections import Counter, deque
from http.client import HTTPException

import model
from helpers import OCTET_STREAM, create, fork, output, pause, reasons_for_ending, state_of
from mcp_calls import Agent
from model import CRASHED, ENDED, FILESYSTEM, FULL, RUNNING, Files, Violation
from waiting import wait_for
from workspace_fixtures import cid_of_digest, kept

MOST_SANDBOXES, MOST_FILES, MOST_PROCESSES = 4, 6, 3
LIFETIME = {"timeout": 86400}
FAILURES = (OSError, HTTPException, AssertionError)

DIGESTS = "find . -maxdepth 1 -type f -name 'f*' -exec sha256sum {} +"
PROCESSES = 'cd /dev/shm; for p in p*; do kill -0 $(cat $p) && echo "process $p"; done 2>/dev/null'


def digest(contents):
    return hashlib.sha256(contents).hexdigest()


def read_digests(text):
    pairs = [line.split() for line in text.splitlines()]
    return {name.removeprefix("./"): value for value, name in pairs if value != "process"}


class Tenant:
    """It makes one request at a time, so that only a kill can leave the outcome in doubt.

    `claimed` is shared by all tenants. It holds the ids of the sandboxes that they know, whose
    guests' deaths excuse nobody else's failure.
    """

    def __init__(self, api, random, killer, claimed):
        self.api, self.random, self.killer, self.claimed = api, random, killer, claimed
        self.agent = Agent(api)
        self.sandboxes = {}
        self.clients = {}
        self.watches = {}  # For each sandbox, since before its guest last answered.
        self.artifacts = Files()
        self.workspace_watch = killer.watch()
        self.checked = killer.watch()
        self.serial = 0
        self.tally = Counter()
        self.history = deque(maxlen=30)

    def step(self):
        self.killer.await_server()
        if self.checked.saw_outage():
            self.check_all()
        box = self.random.choice([*self.sandboxes.values(), None])
        if box and self.is_struck(box):
            self.check(box)
        if box and box.id not in self.sandboxes:
            return
        has_room = len(self.sandboxes) < MOST_SANDBOXES
        if not box:
            steps = {self.create: 5 * has_room, self.store: 4, self.recycle: 1}
            arguments = []
        elif all(state.phase == RUNNING for state in box.possible):
            steps = {self.write: 3, self.run: 3, self.spawn: 1, self.pause: 3, self.kill: 2}
            steps |= {self.fork: 2 * has_room, self.check: 1}
            arguments = [box]
        else:
            steps, arguments = {self.resume: 4, self.kill: 1}, [box]
        (chosen,) = self.random.choices(list(steps), list(steps.values()))
        chosen(*arguments)
        self.tally[chosen.__name__] += 1

    def finish(self):
        """Looks into every sandbox for the last time, and removes all that the tenant has."""
        self.check_all()
        for box in list(self.sandboxes.values()):
            for step in (self.resume, self.kill):
                if box.id in self.sandboxes:
                    step(box)
        self.recycle()
        self.agent.ok("sandbox_kill")
        self.api.delete("/v1/artifacts", query={"path": "/", "purge": "true"})
        assert kept(self.agent) == {}

    # Telling failures that a kill explains from those that it does not

    def attempt(self, what, request, is_struck):
        """Whether it was acknowledged."""
        self.killer.await_server()
        watch = self.killer.watch()
        try:
            request()
        except Violation:
            raise
        except FAILURES as failure:
            self.history.append(f"{what}: {failure!r:.300}")
            if not watch.saw_outage() and not is_struck():
                raise Violation(f"{what} failed, and no kill explains it: {failure!r}") from failure
            self.tally["cut short"] += 1
            return False
        self.history.append(f"{what}: done")
        return True

    def insist(self, what, request, is_struck):
        while True:
            watch = self.killer.watch()

            def is_settled(watch=watch):
                return watch.saw_outage() or self.attempt(what, request, is_struck)

            wait_for(is_settled, what)
            if not watch.saw_outage():
                return
            self.killer.await_server()

    def is_struck(self, box):
        return box.id in self.watches[box.id].struck()

    def change(self, box, what, request, change=model.unchanged):
        done = self.attempt(f"{what} {box.id}", request, lambda: self.is_struck(box))
        box.apply(change, acknowledged=done, struck=self.is_struck(box))
        if not done or change is not model.unchanged:
            self.check(box)
        return done

    # Comparing the server with the model

    def check(self, box):
        seen = {}

        def look():
            seen.clear()
            seen["watch"] = self.killer.watch()
            if self.api.get(f"/sandboxes/{box.id}").status == 404:
                reason = reasons_for_ending(self.api).get(box.id)
                if not reason:
                    raise Violation(f"{box.id} has gone, and no reason is given")
                seen["phase"] = CRASHED if reason == "lost" else reason
                return
            seen["phase"] = state_of(self.api, box.id)
            if seen["phase"] == RUNNING:
                seen["text"] = output(self.clients[box.id], f"{DIGESTS}; {PROCESSES}; true")

        self.insist(f"a look at {box.id}", look, lambda: self.is_struck(box))
        box.apply(model.unchanged, acknowledged=True, struck=self.is_struck(box))
        if seen["phase"] == RUNNING:
            lines = [line.split() for line in seen["text"].splitlines()]
            box.narrow(RUNNING, {name for kind, name in lines if kind == "process"})
            box.files.check(read_digests(seen["text"]), box.id)
            self.watches[box.id] = seen["watch"]
        else:
            box.narrow(seen["phase"])
        if seen["phase"] in ENDED:
            del self.sandboxes[box.id]
            self.tally["crashed"] += seen["phase"] == CRASHED

    def unknown_sandboxes(self):
        listing = []

        def look():
            listing[:] = self.api.get("/v2/sandboxes").expect(200)

        self.insist("a listing", look, lambda: False)
        ids = {item["sandboxID"] for item in listing if "hutch.key" not in item["metadata"]}
        if len(listing) - len(ids) > 1:
            raise Violation(f"one workspace has several sandboxes: {listing}")
        return ids - self.sandboxes.keys()

    def check_stored(self):
        stored = {}

        def look():
            stored.clear()
            stored.update({path[1:]: cid for path, cid in kept(self.agent).items()})

        self.insist("a listing of artifacts", look, lambda: False)
        certain = self.artifacts.certain.items()
        cids = {name: cid_of_digest(bytes.fromhex(value)) for name, value in certain}
        Files(cids, self.artifacts.doubtful).check(stored, "the stored artifacts")

    def check_workspace(self):
        def look():
            watch = self.killer.watch()
            self.artifacts.check(read_digests(self.agent.sh(DIGESTS)), "the workspace")
            self.workspace_watch = watch

        self.check_stored()
        self.insist("a look at the workspace", look, self.is_workspace_struck)
        self.check_stored()

    def check_all(self):
        self.checked = self.killer.watch()
        for box in list(self.sandboxes.values()):
            self.check(box)
        if unknown := self.unknown_sandboxes():
            raise Violation(f"nobody asked for {unknown}, or they had ended")
        self.check_stored()

    # Steps

    def make(self, what, request, count, source=None, auto_pauses=False):
        """`request` returns ids and clients. One that is cut short may have made some anyway."""
        watch, made = self.killer.watch(), {}

        def is_struck():
            return bool(watch.struck() - self.claimed) or (source and self.is_struck(source))

        if not self.attempt(what, lambda: made.update(request()), is_struck):
            unknown = self.unknown_sandboxes()
            if len(unknown) > count:
                raise Violation(f"{what} asked for {count}, and made {unknown}")
            made = {sandbox_id: self.find_client(sandbox_id) for sandbox_id in sorted(unknown)}
        for sandbox_id, client in made.items():
            files = source.files.copy() if source else Files()
            self.sandboxes[sandbox_id] = model.Sandbox(sandbox_id, auto_pauses, files)
            self.clients[sandbox_id], self.watches[sandbox_id] = client, watch
            self.claimed.add(sandbox_id)
        return [self.sandboxes[sandbox_id] for sandbox_id in made]

    def find_client(self, sandbox_id):
        detail = {}

        def look():
            detail.update(self.api.get(f"/sandboxes/{sandbox_id}").json())

        self.insist(f"the token of {sandbox_id}", look, lambda: False)
        return self.api.inside(sandbox_id, detail.get("envdAccessToken"))

    def create(self):
        fields = {"autoPause": self.random.random() < 0.3, **LIFETIME}
        self.make("create", lambda: [create(self.api, **fields)], 1, None, fields["autoPause"])

    def fork(self, box):
        count = self.random.randint(1, 2)

        def request():
            return fork(self.api, box.id, count=count, **LIFETIME)

        for each in [*self.make(f"fork {box.id}", request, count, box, box.auto_pauses), box]:
            self.check(each)

    def new_name(self, prefix):
        self.serial += 1
        return f"{prefix}{self.serial}"

    def choose_file(self, files):
        """Returns a name, which is in doubt until its write is confirmed, and its new text."""
        is_new = self.random.randrange(MOST_FILES) >= len(files.certain)
        name = self.new_name("f") if is_new else self.random.choice(sorted(files.certain))
        files.doubt(name)
        return name, self.random.randbytes(self.random.choice([8, 2000, 30000])).hex()

    def write(self, box):
        name, text = self.choose_file(box.files)
        upload = {"query": {"path": name}, "headers": OCTET_STREAM, "body": text.encode()}
        client = self.clients[box.id]
        if self.change(box, f"write {name}", lambda: client.post("/files", **upload).expect(200)):
            box.files.confirm(name, digest(text.encode()))

    def choose_command(self, files):
        """Returns a name, a command that writes or deletes that file, and its digest after."""
        name, text = self.choose_file(files)
        if self.random.random() < 0.2:
            return name, f"rm -f {name}", None
        return name, f"printf {text} > {name}", digest(text.encode())

    def run(self, box):
        name, command, after = self.choose_command(box.files)
        if self.change(box, f"run for {name}", lambda: output(self.clients[box.id], command)):
            box.files.confirm(name, after)

    def spawn(self, box):
        if any(len(state.processes) >= MOST_PROCESSES for state in box.possible):
            return
        name = self.new_name("p")

        def request():
            output(self.clients[box.id], f"sleep 86400 >/dev/null 2>&1 & echo $! > /dev/shm/{name}")
            box.started.add(name)

        def change(state):
            return model.with_process(name)(state) if name in box.started else state

        self.change(box, f"spawn {name}", request, change)

    def pause(self, box):
        kind = self.random.choice([FULL, FILESYSTEM])
        self.change(box, f"{kind} pause", lambda: pause(self.api, box.id, kind), model.paused(kind))

    def resume(self, box):
        def request():
            reply = self.api.post(f"/v2/sandboxes/{box.id}/connect", LIFETIME)
            assert reply.status in (200, 201), reply

        self.change(box, "resume", request, model.resumed)

    def kill(self, box):
        path = f"/sandboxes/{box.id}"
        self.change(box, "kill", lambda: self.api.delete(path).expect(204), model.killed)

    def is_workspace_struck(self):
        return bool(self.workspace_watch.struck() - self.claimed)

    def store(self):
        name, command, after = self.choose_command(self.artifacts)
        if self.attempt(f"store {name}", lambda: self.agent.sh(command), self.is_workspace_struck):
            self.artifacts.confirm(name, after)
            self.check_stored()
        else:
            self.check_workspace()

    def recycle(self):
        """The workspace's next sandbox must get every artifact back."""
        self.check_workspace()
        self.attempt("recycle", lambda: self.agent.ok("sandbox_kill"), self.is_workspace_struck)
        self.check_workspace()
