"""The Python kernel: IPython's shell, with its results and errors sent as events."""

import asyncio
import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
import traceback
import warnings
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from IPython.core.async_helpers import get_asyncio_loop
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from .results import Formatter, result_event
from .saved_images import PillowWatch

LIBC = ctypes.CDLL(None)
LINE_BUFFERED = 1  # _IOLBF
ENVIRONMENT = {
    # matplotlib reads this if it is ever imported, and then shows figures as results.
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    "PYTHONUNBUFFERED": "1",  # For subprocesses, whose output should also come as it is made.
}


class Channel:
    """The two pipes to the service."""

    def __init__(self, requests: int, events: int) -> None:
        os.set_inheritable(requests, False)
        os.set_inheritable(events, False)
        self.requests = os.fdopen(requests, "rb")
        self._events = os.fdopen(events, "wb")
        self._lock = threading.RLock()

    def send(self, event: dict[str, Any]) -> None:
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):  # The user may have closed or replaced it.
                stream.flush()
        LIBC.fflush(None)
        with self._lock:
            self._events.write(f"\n{json.dumps(event)}\n".encode())
            self._events.flush()


class MainResult(DisplayHook):
    def write_output_prompt(self) -> None:
        """There is no prompt."""

    def write_format_data(self, format_dict: dict[str, Any], md_dict: object = None) -> None:
        self.shell.channel.send(result_event(format_dict, is_main=True))


class Displays(DisplayPublisher):
    def publish(self, data: dict[str, Any], *_: object, **__: object) -> None:
        self.shell.channel.send(result_event(data, is_main=False))

    def clear_output(self, wait: bool = False) -> None:
        """What has been sent cannot be taken back."""


class Shell(InteractiveShell):
    channel: Channel
    tracebacks: list[str]

    def init_display_formatter(self) -> None:
        self.display_formatter = Formatter(parent=self)
        self.configurables.append(self.display_formatter)

    def init_virtualenv(self) -> None:
        """The kernel is always the system's Python."""

    def enable_gui(self, gui: str | None = None) -> None:
        """There is no screen, but `%matplotlib inline` calls this."""

    def ask_exit(self) -> None:
        sys.stdout.flush()
        os._exit(0)

    def system(self, cmd: str) -> None:
        """`!cmd`. IPython's own uses a terminal, which mixes the streams and adds returns."""
        sys.stdout.flush()
        command = ["/bin/bash", "-c", self.var_expand(cmd, depth=1)]
        self.user_ns["_exit_code"] = subprocess.call(command)

    @contextmanager
    def _tee(self, channel: str) -> Iterator[None]:
        """IPython's own keeps a copy of all that is printed."""
        yield

    def _showtraceback(self, etype: object, evalue: object, stb: list[str]) -> None:
        self.tracebacks.append(self.InteractiveTB.stb2text(stb))


def run_awaiting(cell: Coroutine[Any, Any, Any]) -> Any:
    """Runs a cell that has a top-level await. If interrupted, it must not wake in a later one."""
    loop = get_asyncio_loop()
    task = loop.create_task(cell)
    try:
        return loop.run_until_complete(task)
    finally:
        if task.cancel():
            loop.run_until_complete(asyncio.wait([task]))


def make_shell(channel: Channel) -> Shell:
    config = Config()
    config.HistoryManager.enabled = False
    shell: Shell = Shell.instance(
        config=config,
        colors="nocolor",
        display_page=True,
        displayhook_class=MainResult,
        display_pub_class=Displays,
        separate_out="",
        separate_out2="",
    )
    shell.channel = channel
    shell.loop_runner = run_awaiting
    warnings.filterwarnings("ignore", "To exit: use")
    return shell


@contextmanager
def environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


def open_output(fd: int) -> TextIO:
    return open(fd, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)


def ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # SIG_IGN would pass to subprocesses.


def run_cell(shell: Shell, code: str) -> BaseException | None:
    try:
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            shell.channel.send({"type": "started"})
            outcome = shell.run_cell(code, store_history=True)
        finally:
            ignore_interrupts()
    except KeyboardInterrupt as interrupt:
        ignore_interrupts()
        return interrupt
    error: BaseException | None = outcome.error_before_exec or outcome.error_in_exec
    return error


def error_event(error: BaseException, shown: list[str]) -> dict[str, str]:
    try:
        value = str(error)
    except Exception:
        value = "(the exception's __str__ failed)"
    text = "\n".join(shown or traceback.format_exception_only(error))
    return {"type": "error", "name": type(error).__name__, "value": value, "traceback": text}


def main() -> None:
    channel = Channel(int(sys.argv[1]), int(sys.argv[2]))
    sys.argv = [""]
    sys.stdout = open_output(1)
    LIBC.setvbuf(ctypes.c_void_p.in_dll(LIBC, "stdout"), None, LINE_BUFFERED, 0)
    os.environ.update(ENVIRONMENT | dict(os.environ))
    shell = make_shell(channel)
    sys.path.append("")
    sys.meta_path.insert(0, PillowWatch())
    ignore_interrupts()

    kernel = os.getpid()
    for request in map(json.loads, channel.requests):
        shell.tracebacks = []
        if getattr(sys.stdout, "closed", False):  # IPython would fail every later cell.
            sys.stdout = open_output(1)
        with environment(request["variables"]):
            error = run_cell(shell, request["code"])
        if os.getpid() != kernel:  # The cell forked, and this is the child.
            shell.ask_exit()
        if error is not None:
            channel.send(error_event(error, shell.tracebacks))
        elif shell.tracebacks:  # From a formatter or a hook, which do not fail the cell.
            print(*shell.tracebacks, sep="\n", file=sys.__stderr__)
        channel.send({"type": "finished"})
    os._exit(0)
