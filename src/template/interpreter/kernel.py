"""A kernel, as the service sees it: a process that is sent code and sends back events.

Its last two arguments are descriptors: a pipe of requests, and one for events as lines of JSON.
Two events are for the service alone: `started`, after which SIGINT interrupts the run, and
`finished`. Its standard output and error are plain pipes, so whatever writes to them is heard.
"""

import asyncio
import codecs
import json
import os
import pwd
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from .languages import Language
from .web import Event, Exchange

USER = "user"
HOME = "/home/user"
AS_USER = ["/usr/bin/setpriv", "--reuid", USER, "--regid", USER, "--init-groups"]
WITH_SERVICE = ["--pdeathsig", "KILL"]
INTERRUPTS = 5  # One a second, and then it is killed.
COLD_START_S = 60
SETTLE_S = 0.1  # As a run begins, Node has for an instant no handler for SIGINT.
PIPE_MAX = 1 << 20  # One read of this size empties a pipe.


def output_event(stream: str, text: str) -> Event:
    return {"type": stream, "text": text, "timestamp": time.time_ns()}


def describe_exit(status: int) -> str:
    if status == -signal.SIGKILL:
        return "was killed, most likely because the sandbox ran out of memory"
    if status < 0:
        return f"died of signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"


async def until_ready(fd: int, *, to_write: bool = False) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    (loop.add_writer if to_write else loop.add_reader)(fd, ready.set)
    try:
        await ready.wait()
    finally:
        (loop.remove_writer if to_write else loop.remove_reader)(fd)


def open_pipe(ours: ExitStack, theirs: ExitStack, *, we_write: bool = False) -> tuple[int, int]:
    """Returns our end and the kernel's, each closed with its stack."""
    ends = os.pipe()
    our_end, their_end = ends[we_write], ends[not we_write]
    ours.callback(os.close, our_end)
    theirs.callback(os.close, their_end)
    os.set_blocking(our_end, False)
    os.fchown(their_end, pwd.getpwnam(USER).pw_uid, -1)  # So that /dev/stdout can be opened.
    return our_end, their_end


class Kernel:
    def __init__(self, language: Language, cwd: str) -> None:
        self.fate: str | None = None  # How it ended, as the rest of a sentence.
        self._language = language
        self._count = 0
        self._client: Exchange | None = None
        self._started = False
        self._finished: asyncio.Future[bool] | None = None
        self._partial_event = bytearray()

        with ExitStack() as ours, ExitStack() as theirs:
            self._requests, requests = open_pipe(ours, theirs, we_write=True)
            self._events, events = open_pipe(ours, theirs)
            (stdout, to_stdout), (stderr, to_stderr) = (open_pipe(ours, theirs) for _ in range(2))
            identity = {"HOME": HOME, "USER": USER, "LOGNAME": USER, "PWD": cwd}
            self._process = subprocess.Popen(
                [*AS_USER, *WITH_SERVICE, *language.command, str(requests), str(events)],
                stdin=subprocess.DEVNULL,
                stdout=to_stdout,
                stderr=to_stderr,
                pass_fds=(requests, events),
                cwd=cwd,
                env={"LANG": "C.UTF-8", **os.environ, **identity},
                start_new_session=True,
            )
            self._exited = os.pidfd_open(self._process.pid)
            ours.callback(os.close, self._exited)
            self._descriptors = ours.pop_all()

        decoder = codecs.getincrementaldecoder("utf-8")
        self._outputs = {
            stdout: ("stdout", decoder("replace")),
            stderr: ("stderr", decoder("replace")),
        }
        self._unsent: asyncio.Queue[bytes] = asyncio.Queue()
        self._unsent.put_nowait(language.prelude.encode())
        self._life = asyncio.create_task(self._live())

    async def run(self, code: str, variables: dict[str, str], client: Exchange) -> bool:
        """Returns whether the kernel survived. If cancelled, it first brings the run to an end."""
        self._count += 1
        client.send({"type": "number_of_executions", "execution_count": self._count})
        self._client, self._started = client, False
        self._finished = finished = asyncio.Future[bool]()
        self._unsent.put_nowait(self._language.request(code, variables).encode())
        try:
            return await asyncio.shield(finished)
        except asyncio.CancelledError:
            self._client = None
            client.writer.transport.abort()  # Frees a pump that is waiting for this client.
            await self._interrupt(finished)
            raise

    async def kill(self, reason: str) -> None:
        self.fate = self.fate or reason
        self._signal(signal.SIGKILL)
        await asyncio.shield(self._life)

    async def _interrupt(self, finished: asyncio.Future[bool]) -> None:
        # A kernel may be too busy with what an earlier run left behind to begin this one.
        give_up_at = time.monotonic() + (COLD_START_S if self._count == 1 else INTERRUPTS)
        while not (self._started or finished.done()):
            if time.monotonic() > give_up_at:
                await self.kill("was killed because it was too busy to begin a run")
            await asyncio.wait([finished], timeout=SETTLE_S)
        await asyncio.wait([finished], timeout=SETTLE_S)
        for _ in range(INTERRUPTS):
            if not finished.done():
                self._signal(signal.SIGINT)
                await asyncio.wait([finished], timeout=1)
        if not finished.done():
            await self.kill("was killed because a run ignored its interruption")

    def _signal(self, number: int) -> None:
        if self._process.returncode is None:  # Until it is reaped, the id is surely its own.
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)

    async def _live(self) -> None:
        jobs = [self._feed(), self._pump(self._events, self._forward_events)]
        jobs += [self._pump(fd, self._forward_output) for fd in self._outputs]
        tasks = [asyncio.create_task(job) for job in jobs]
        await until_ready(self._exited)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

        self._signal(signal.SIGKILL)
        status = self._process.wait()
        self.fate = self.fate or describe_exit(status)
        self._forward_events(self._events)
        self._finish(survived=False)
        self._descriptors.close()

    async def _feed(self) -> None:
        with suppress(BrokenPipeError):
            while True:
                rest = memoryview(await self._unsent.get())
                while rest:
                    await until_ready(self._requests, to_write=True)
                    rest = rest[os.write(self._requests, rest) :]

    async def _pump(self, fd: int, forward: Callable[[int], bool]) -> None:
        """Goes at the client's pace. Between runs it discards, so that no writer is held up."""
        while forward(fd):
            if self._client:
                await self._client.drain()
            await until_ready(fd)

    def _forward_output(self, fd: int) -> bool:
        """Passes on what the pipe holds, and returns whether there may be more."""
        try:
            data = os.read(fd, PIPE_MAX)
        except BlockingIOError:
            return True
        stream, decoder = self._outputs[fd]
        self._send_output(stream, decoder.decode(data))
        return bool(data)

    def _forward_events(self, fd: int) -> bool:
        try:
            data = os.read(fd, PIPE_MAX)
        except BlockingIOError:
            return True
        self._partial_event += data
        if b"\n" in data:
            *lines, self._partial_event = self._partial_event.split(b"\n")
            for line in lines:
                # An interrupt can cut an event short. The next begins on a line of its own.
                with suppress(ValueError, RecursionError):
                    self._take(json.loads(line))
        return bool(data)

    def _take(self, event: Event) -> None:
        if event["type"] == "started":
            self._started = True
        elif event["type"] == "finished":
            self._finish(survived=True)
        elif self._client:
            for fd in self._outputs:  # What was printed first is sent first.
                self._forward_output(fd)
            self._client.send(event)

    def _finish(self, *, survived: bool) -> None:
        for fd, (stream, decoder) in self._outputs.items():
            self._forward_output(fd)
            self._send_output(stream, decoder.decode(b"", final=True))
        self._client = None
        if self._finished and not self._finished.done():
            self._finished.set_result(survived)

    def _send_output(self, stream: str, text: str) -> None:
        if text and self._client:
            self._client.send(output_event(stream, text))
