"""Plain HTTP and Connect clients, for what an SDK cannot say or does not show."""

import base64
import http.client
import json
import socket
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self
from urllib.parse import urlencode, urlsplit

from waiting import PATIENCE_S

ENVD_PORT = 49983
LAST_FRAME = 2
STREAM_HEADERS = {"Content-Type": "application/connect+json", "Connect-Protocol-Version": "1"}

# A header whose value is None is not sent.
Headers = dict[str, str | None]
# An iterable is sent in chunks.
Body = bytes | Iterable[bytes] | None


def encode(message: Any) -> bytes:
    return json.dumps(message).encode()


def frame(message: Any, flags: int = 0) -> bytes:
    """One frame of a Connect stream. Bytes go in as they are."""
    payload = message if isinstance(message, bytes) else encode(message)
    return struct.pack(">BI", flags, len(payload)) + payload


def acting_as(user: str) -> Headers:
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:".encode()).decode()}


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage = field(repr=False)
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)

    def expect(self, status: int) -> Any:
        """Checks the status, and returns the JSON body if there is one."""
        assert self.status == status, f"expected {status}, got {self.status}: {self.body[:500]!r}"
        return self.json() if self.body else None


class Stream:
    """The messages of a Connect stream as they arrive. `last` then holds the closing frame's."""

    def __init__(self, response: http.client.HTTPResponse) -> None:
        assert response.status == 200, f"{response.status}: {response.read()!r}"
        self.response = response
        self.last: Any = None

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if self.last is None:
            flags, size = struct.unpack(">BI", self._read(5))
            message = json.loads(self._read(size))
            if flags != LAST_FRAME:
                return message
            self.last = message
        raise StopIteration

    def _read(self, size: int) -> bytes:
        try:
            data = self.response.read(size)
        except http.client.IncompleteRead:
            data = b""
        if len(data) < size:
            raise ConnectionError("the stream ended with no last frame")
        return data

    def finish(self) -> str | None:
        """Reads to the end, and returns the code of the stream's error, if any."""
        with self:
            list(self)
        code: str | None = self.last.get("error", {}).get("code")
        return code

    def close(self) -> None:
        self.response.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@dataclass(frozen=True)
class Client:
    """Sends each request on a connection of its own, with `headers` added."""

    url: str
    headers: Headers = field(default_factory=dict)

    def with_headers(self, headers: Headers) -> Self:
        return replace(self, headers=self.headers | headers)

    def with_key(self, key: str | None) -> Self:
        return self.with_headers({"X-API-Key": key})

    def inside(self, sandbox_id: str, token: str | None) -> "Client":
        """A client of one sandbox's RPCs and files, which carries no API key."""
        routing: Headers = {"E2b-Sandbox-Id": sandbox_id, "E2b-Sandbox-Port": str(ENVD_PORT)}
        return Client(self.url, routing | {"X-Access-Token": token})

    @property
    def address(self) -> tuple[str | None, int]:
        parts = urlsplit(self.url)
        return parts.hostname, parts.port or 80

    def socket(self) -> socket.socket:
        return socket.create_connection(self.address, PATIENCE_S)

    def head(self, method: str, path: str, headers: Headers | None = None) -> bytes:
        """The head of a request, for a test that writes to a socket itself."""
        fields = {"Host": urlsplit(self.url).netloc, **self.headers, **(headers or {})}
        lines = [f"{name}: {value}" for name, value in fields.items() if value is not None]
        return "\r\n".join([f"{method} {path} HTTP/1.1", *lines, "", ""]).encode()

    def open(
        self,
        method: str,
        path: str,
        json: Any = None,
        *,
        query: dict[str, Any] | None = None,
        headers: Headers | None = None,
        body: Body = None,
    ) -> http.client.HTTPResponse:
        """Sends a request and leaves the reply's body unread. Closing the reply hangs up."""
        fields = self.headers | (headers or {})
        if json is not None:
            body = encode(json)
            fields.setdefault("Content-Type", "application/json")
        target = f"{path}?{urlencode(query)}" if query else path
        sent = {name: value for name, value in fields.items() if value is not None}

        connection = http.client.HTTPConnection(urlsplit(self.url).netloc)
        with self.socket() as connection.sock:
            with suppress(ConnectionError):  # A refusal may come before the whole body has gone.
                connection.request(method, target, body, sent)
            return read_response(connection.sock, method)

    def request(self, method: str, path: str, json: Any = None, **options: Any) -> Reply:
        return read_reply(self.open(method, path, json, **options))

    def get(self, path: str, **options: Any) -> Reply:
        return self.request("GET", path, **options)

    def post(self, path: str, json: Any = None, **options: Any) -> Reply:
        return self.request("POST", path, json, **options)

    def delete(self, path: str, **options: Any) -> Reply:
        return self.request("DELETE", path, **options)

    def stream(self, path: str, message: Any, headers: Headers | None = None) -> Stream:
        """Calls a streaming RPC. A unary one is just `post`."""
        fields = {**STREAM_HEADERS, **(headers or {})}
        return Stream(self.open("POST", path, headers=fields, body=frame(message)))


def read_response(connection: socket.socket, method: str = "GET") -> http.client.HTTPResponse:
    response = http.client.HTTPResponse(connection, method=method)
    response.begin()
    return response


def read_reply(response: http.client.HTTPResponse) -> Reply:
    with response:
        return Reply(response.status, response.headers, response.read())
