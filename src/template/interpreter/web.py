"""As much HTTP as the service needs: the gateway sends one request on each connection."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

MAX_BODY = 16 << 20

Event = dict[str, Any]


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class Exchange:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    body: bytes = b""

    async def read(self) -> tuple[str, str]:
        """Reads the request, and returns its method and path."""
        try:
            head = (await self.reader.readuntil(b"\r\n\r\n")).decode("latin-1")
            first, *lines = head.split("\r\n")
            method, target, _ = first.split(" ")
            fields = (line.lower().partition(":") for line in lines)
            headers = {name: value.strip() for name, _, value in fields}
            if headers.get("transfer-encoding") == "chunked":
                await self._read_chunks()
            else:
                self.body = await self._read_body(int(headers.get("content-length", 0)), 0)
        except (ValueError, asyncio.LimitOverrunError) as error:
            raise Refusal(400, "the request is not valid HTTP") from error
        return method, target.partition("?")[0]

    async def _read_chunks(self) -> None:
        body = bytearray()
        while size := int(await self.reader.readline(), 16):
            body += await self._read_body(size, len(body))
            await self.reader.readline()
        await self.reader.readline()
        self.body = bytes(body)

    async def _read_body(self, size: int, already: int) -> bytes:
        if already + size > MAX_BODY:
            raise Refusal(413, f"the request is over {MAX_BODY >> 20} MiB: upload data as a file")
        return await self.reader.readexactly(size)

    def json(self) -> dict[str, Any]:
        try:
            fields = json.loads(self.body or b"{}")
        except (ValueError, RecursionError) as error:
            raise Refusal(400, f"the body is not valid JSON: {error}") from error
        if not isinstance(fields, dict):
            raise Refusal(400, "the body must be a JSON object")
        return fields

    def reply(self, value: object) -> None:
        self._whole(200, "application/json", json.dumps(value).encode())

    def refuse(self, refusal: Refusal) -> None:
        text = str(refusal).encode(errors="replace")
        self._whole(refusal.status, "text/plain; charset=utf-8", text)

    def begin_events(self) -> None:
        self._head(200, "application/x-ndjson", "Transfer-Encoding: chunked")

    def send(self, event: Event) -> None:
        # In ASCII, since the Python client also splits lines at U+2028 and its like.
        self._chunk(json.dumps(event).encode() + b"\n")

    def end_events(self) -> None:
        self._chunk(b"")

    async def drain(self) -> None:
        """Waits while the client is behind."""
        with suppress(OSError):
            await self.writer.drain()

    async def hangup(self) -> None:
        """Waits until the client has gone."""
        with suppress(OSError):
            while await self.reader.read(1 << 16):
                pass

    def _whole(self, status: int, kind: str, body: bytes) -> None:
        self._head(status, kind, f"Content-Length: {len(body)}")
        self.writer.write(body)

    def _head(self, status: int, kind: str, framing: str) -> None:
        first = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}"
        lines = [first, f"Content-Type: {kind}", framing, "Connection: close", "", ""]
        self.writer.write("\r\n".join(lines).encode())

    def _chunk(self, data: bytes) -> None:
        if not self.writer.is_closing():
            self.writer.write(b"%x\r\n%b\r\n" % (len(data), data))
