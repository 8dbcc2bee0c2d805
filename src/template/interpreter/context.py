"""A context: runs that take turns in one kernel, which is replaced if it ends."""

import asyncio

from .kernel import Kernel, output_event
from .languages import Language
from .web import Event, Exchange


def error_event(name: str, value: str) -> Event:
    return {"type": "error", "name": name, "value": value, "traceback": f"{name}: {value}"}


class Context:
    def __init__(self, context_id: str, language: Language, cwd: str) -> None:
        self.id = context_id
        self.language = language
        self.cwd = cwd
        self._kernel: Kernel | None = None
        self._turn = asyncio.Lock()
        self._deleted = False

    def describe(self) -> dict[str, str]:
        return {"id": self.id, "language": self.language.name, "cwd": self.cwd}

    async def run(self, code: str, variables: dict[str, str], client: Exchange) -> None:
        """Sends a run's events to the client. To cancel this is to interrupt the run."""
        async with self._turn:
            if self._deleted:
                client.send(error_event("ContextDeleted", "the context was deleted"))
                return
            try:
                kernel = self._live_kernel(client)
            except OSError as error:
                client.send(error_event("KernelDied", f"the kernel could not start: {error}"))
                return
            if not await kernel.run(code, variables, client):
                client.send(error_event("KernelDied", self._obituary(kernel)))
                self._kernel = None

    async def restart(self, reason: str = "was stopped to restart the context") -> None:
        kernel, self._kernel = self._kernel, None
        if kernel:
            await kernel.kill(reason)

    async def delete(self) -> None:
        self._deleted = True
        await self.restart("was stopped to delete the context")

    def _live_kernel(self, client: Exchange) -> Kernel:
        if self._kernel and self._kernel.fate:
            # No run was there to hear of it, and the missing variables need an explanation.
            client.send(
                output_event("stderr", f"Before this run, {self._obituary(self._kernel)}\n")
            )
            self._kernel = None
        if not self._kernel:
            self._kernel = Kernel(self.language, self.cwd)
        return self._kernel

    def _obituary(self, kernel: Kernel) -> str:
        return f"the {self.language.name} kernel {kernel.fate}, so its variables are lost."
