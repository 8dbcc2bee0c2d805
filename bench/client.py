"""A client of hutch on one kept-alive connection. An SDK would cost more than what is measured."""

import base64
import json
import re
import socket
import struct
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

FRAME = struct.Struct(">BI")
JSON = "Content-Type: application/json\r\n"
STREAM = "Content-Type: application/connect+json\r\nConnect-Protocol-Version: 1\r\n"
LIFETIME = b'{"timeout":3600}'


@dataclass(frozen=True)
class Sandbox:
    id: str
    headers: str

    @classmethod
    def from_reply(cls, made: dict[str, str]) -> Self:
        return cls(
            made["sandboxID"],
            f"E2b-Sandbox-Id: {made['sandboxID']}\r\nE2b-Sandbox-Port: 49983\r\n"
            f"X-Access-Token: {made['envdAccessToken']}\r\n",
        )


class Hutch:
    """Every call checks its reply, and raises if that is not a success."""

    def __init__(self, url: str, key: str) -> None:
        address = urlsplit(url)
        self.host = f"Host: {address.netloc}\r\n"
        self.key = f"X-API-Key: {key}\r\n"
        self.socket = socket.create_connection((address.hostname, address.port or 80))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.replies = self.socket.makefile("rb")

    def close(self) -> None:
        self.replies.close()
        self.socket.close()

    def check_health(self) -> None:
        self._request("GET /health", "", b"", 204)

    def create(self, metadata: dict[str, str] | None = None) -> Sandbox:
        labels = b',"metadata":%s' % json.dumps(metadata).encode() if metadata else b""
        body = b'{"templateID":"base","timeout":3600%s}' % labels
        reply = self._request("POST /v2/sandboxes", self.key + JSON, body, 201)
        return Sandbox.from_reply(json.loads(reply))

    def find(self, name: str, value: str, expected: int) -> None:
        """Lists the running sandboxes that have this metadata."""
        line = f"GET /v2/sandboxes?state=running&metadata={name}%3D{value}"
        reply = self._request(line, self.key, b"", 200)
        if reply.count(b'"sandboxID"') != expected:
            raise RuntimeError(f"{line} was answered with {reply!r}")

    def fork(self, sandbox: Sandbox) -> Sandbox:
        reply = self._request(f"POST /sandboxes/{sandbox.id}/fork", self.key + JSON, LIFETIME, 201)
        [outcome] = json.loads(reply)
        if "error" in outcome:
            raise RuntimeError(f"the fork failed: {outcome['error']}")
        return Sandbox.from_reply(outcome["sandbox"])

    def pause(self, sandbox: Sandbox) -> None:
        body = b'{"memory":true}'
        self._request(f"POST /sandboxes/{sandbox.id}/pause", self.key + JSON, body, 204)

    def resume(self, sandbox: Sandbox) -> None:
        """One that was not paused is answered with 200, and so raises."""
        self._request(f"POST /v2/sandboxes/{sandbox.id}/connect", self.key + JSON, LIFETIME, 201)

    def kill(self, sandbox: Sandbox) -> None:
        self._request(f"DELETE /sandboxes/{sandbox.id}", self.key, b"", 204)

    def run(self, sandbox: Sandbox, program: str, *arguments: str) -> bytes:
        """Starts `program` with no shell, and returns its whole stream."""
        process = {"cmd": program, "args": arguments}
        message = json.dumps({"process": process, "stdin": False}).encode()
        body = FRAME.pack(0, len(message)) + message
        stream = self._request("POST /process.Process/Start", sandbox.headers + STREAM, body, 200)
        if b'"exit status 0"' not in stream or not stream.endswith(FRAME.pack(2, 2) + b"{}"):
            raise RuntimeError(f"{program} failed in the sandbox: {stream!r}")
        return stream

    def output(self, sandbox: Sandbox, program: str, *arguments: str) -> bytes:
        pieces = re.findall(rb'"stdout":"([^"]*)"', self.run(sandbox, program, *arguments))
        return b"".join(map(base64.b64decode, pieces))

    def call_tool(self, key: str, tool: str, **arguments: str | int) -> None:
        """Over MCP, in the workspace with this key. A warning means that files went unstored."""
        params = {"name": tool, "arguments": arguments}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        reply = self._request(f"POST /mcp?key={key}", self.key + JSON, body.encode(), 200)
        result = json.loads(json.loads(reply)["result"]["content"][0]["text"])
        if not result["success"] or "warning" in result:
            raise RuntimeError(f"{tool} failed: {result}")

    def execute(self, code: str, expected: int) -> None:
        body = json.dumps({"code": code}).encode()
        outcome = json.loads(self._request("POST /v1/js/execute", self.key + JSON, body, 200))
        if outcome["result"] != expected:
            raise RuntimeError(f"the script failed: {outcome}")

    def _request(self, line: str, headers: str, body: bytes, status: int) -> bytes:
        head = f"{line} HTTP/1.1\r\n{self.host}{headers}Content-Length: {len(body)}\r\n\r\n"
        self.socket.sendall(head.encode() + body)

        status_line = self.replies.readline()
        length, chunked = 0, False
        while header := self.replies.readline().strip().lower():
            if header.startswith(b"content-length:"):
                length = int(header.partition(b":")[2])
            chunked |= header == b"transfer-encoding: chunked"
        reply = self._read_chunks() if chunked else self.replies.read(length)
        if not status_line.startswith(b"HTTP/1.1 %d " % status):
            raise RuntimeError(f"{line} was answered with {status_line!r} and {reply!r}")
        return reply

    def _read_chunks(self) -> bytes:
        chunks = []
        while size := int(self.replies.readline(), 16):
            chunks.append(self.replies.read(size + 2)[:size])
        self.replies.readline()
        return b"".join(chunks)
