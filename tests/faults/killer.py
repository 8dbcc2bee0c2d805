"""Kills a server's gateway, warden or guests, and tells clients which failures that excuses."""

import os
import select
import signal
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from census import instance_of
from waiting import PATIENCE_S


@dataclass(frozen=True)
class Strike:
    """A guest that was sent SIGKILL. One that is frozen on cgroup v1 dies only when thawed."""

    sandbox_id: str
    pidfd: int

    def is_over(self):
        return bool(select.select([self.pidfd], [], [], 0)[0])


class Watch:
    """What has been killed since this was made."""

    def __init__(self, killer):
        self.killer = killer
        self.outages = killer.outages
        self.was_up = killer.is_up.is_set()
        earlier = list(killer.strikes)
        self.first = len(earlier)
        self.pending = [strike for strike in earlier if not strike.is_over()]

    def saw_outage(self):
        return not self.was_up or self.killer.outages != self.outages

    def struck(self):
        return {strike.sandbox_id for strike in self.pending + self.killer.strikes[self.first :]}


class Killer:
    """Each kill is noted before its signal is sent, so that no client meets it unannounced."""

    def __init__(self, server, random):
        self.server = server
        self.random = random
        self.outages = 0
        self.strikes = []
        self.is_up = threading.Event()
        self.is_up.set()

    def close(self):
        for strike in self.strikes:
            os.close(strike.pidfd)

    def watch(self):
        return Watch(self)

    def await_server(self):
        assert self.is_up.wait(4 * PATIENCE_S), "the server did not come back"

    def kill_gateway(self):
        self.server.kill(warden_too=False, announce=self._announce_outage)
        self._restart()

    def kill_warden(self):
        warden = self.server.warden_pid
        self._announce_outage()
        os.kill(warden, signal.SIGKILL)
        assert self.server.wait() == 1
        self._restart()

    def kill_both_again_as_they_recover(self):
        self.server.kill(announce=self._announce_outage)
        self.server.launch()
        self.server.kill()
        self._restart()

    def kill_gateway_and_then_a_guest(self):
        self.server.kill(warden_too=False, announce=self._announce_outage)
        self.kill_guest()
        self._restart()

    def kill_guest(self):
        """Any guest, be it frozen, spare or just starting. Returns False if there was none."""
        candidates = sorted(self.server.records())
        self.random.shuffle(candidates)
        for sandbox_id in candidates:
            if (pidfd := self._open_guest(sandbox_id)) is not None:
                self.strikes.append(Strike(sandbox_id, pidfd))
                with suppress(ProcessLookupError):
                    signal.pidfd_send_signal(pidfd, signal.SIGKILL)
                return True
        return False

    def _open_guest(self, sandbox_id):
        def is_guest(pid):
            cgroups = Path(f"/proc/{pid}/cgroup").read_text()
            status = Path(f"/proc/{pid}/status").read_text().splitlines()
            is_first = any(line.startswith("NSpid") and line.endswith("\t1") for line in status)
            return is_first and instance_of(self.server) in cgroups and sandbox_id in cgroups

        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with suppress(FileNotFoundError, ProcessLookupError):
                if is_guest(pid):
                    pidfd = os.pidfd_open(pid)
                    if is_guest(pid):  # So the pid had not passed to another process.
                        return pidfd
                    os.close(pidfd)
        return None

    def _announce_outage(self):
        """Clients send nothing more after this, so the signal must follow at once to catch any."""
        self.is_up.clear()
        self.outages += 1

    def _restart(self):
        self.server.start()
        self.is_up.set()
