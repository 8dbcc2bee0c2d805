"""nginx as a rival, which stores and serves one directory."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nginx import running_nginx

# With the default body buffer of 16 KiB, it would take an upload much more slowly.
SITE = """
server {
    listen 127.0.0.1:%d;
    root .;
    sendfile on;
    dav_methods PUT;
    client_max_body_size 0;
    client_body_buffer_size 256k;
}
"""


@contextmanager
def open_nginx(directory: Path) -> Iterator[str]:
    """Yields the URL of `directory`."""
    with socket.create_server(("127.0.0.1", 0)) as vacancy:
        port = vacancy.getsockname()[1]
    with running_nginx(directory, SITE % port):
        yield f"http://127.0.0.1:{port}"
