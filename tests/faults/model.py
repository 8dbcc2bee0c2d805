"""What a tenant may find, given what the server has acknowledged. Nothing here talks to a server.

What was acknowledged has happened. A request that a kill cut short may have happened or not, so a
sandbox has a set of possible states, which the next look at it narrows to one.
"""

from dataclasses import dataclass, field, replace

RUNNING, FULL, FILESYSTEM = "running", "full", "filesystem"
KILLED, CRASHED = "killed", "crashed"
ENDED = (KILLED, CRASHED)


class Violation(AssertionError):
    """The server did what the model does not allow."""


@dataclass(frozen=True)
class State:
    phase: str = RUNNING
    processes: frozenset = frozenset()


def unchanged(state):
    return state


def paused(kind):
    def change(state):
        if state.phase != RUNNING:
            return state
        return replace(state, phase=FULL) if kind == FULL else State(FILESYSTEM)

    return change


def resumed(state):
    return state if state.phase in ENDED else replace(state, phase=RUNNING)


def killed(state):
    return state if state.phase in ENDED else State(KILLED)


def with_process(name):
    def change(state):
        return State(RUNNING, state.processes | {name}) if state.phase == RUNNING else state

    return change


@dataclass
class Files:
    """The digests of files by name.

    A write that was cut short may be half done, or land later still, since the guest outlives the
    server. So its file is in doubt for good, and is not written again.
    """

    certain: dict = field(default_factory=dict)
    doubtful: set = field(default_factory=set)

    def doubt(self, name):
        self.certain.pop(name, None)
        self.doubtful.add(name)

    def confirm(self, name, digest):
        """A digest of None means that it was deleted."""
        self.doubtful.remove(name)
        if digest:
            self.certain[name] = digest

    def copy(self):
        return Files(dict(self.certain), set(self.doubtful))

    def check(self, found, where):
        wrong = {
            name: {"expected": self.certain.get(name), "found": found.get(name)}
            for name in (found.keys() | self.certain.keys()) - self.doubtful
            if found.get(name) != self.certain.get(name)
        }
        if wrong:
            raise Violation(f"wrong files in {where}: {wrong}")


@dataclass
class Sandbox:
    id: str
    auto_pauses: bool
    files: Files
    possible: set = field(default_factory=lambda: {State()})
    started: set = field(default_factory=set)  # The processes whose start was acknowledged.

    @property
    def state(self):
        (state,) = self.possible
        return state

    def apply(self, change, *, acknowledged, struck):
        """`struck` says that its guest may have been killed, before the change or after it."""
        before = self._allow_for_death(self.possible) if struck else self.possible
        after = {change(state) for state in before} | (set() if acknowledged else before)
        self.possible = self._allow_for_death(after) if struck else after

    def _allow_for_death(self, states):
        def without_guest(state):
            if state.phase in ENDED:
                return state
            return State(FILESYSTEM if state.phase != RUNNING or self.auto_pauses else CRASHED)

        return states | {without_guest(state) for state in states}

    def narrow(self, phase, processes=None):
        """Keeps the states that agree with what was seen. Only a running one shows processes."""
        agreeing = {
            state
            for state in self.possible
            if state.phase == phase
            and (processes is None or state.processes == processes & self.started)
        }
        if not agreeing:
            raise Violation(f"{self.id} is {phase} with {processes}, not one of {self.possible}")
        self.possible = agreeing
