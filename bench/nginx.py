"""Debian's nginx as a rival: one process of our own, which stores and serves one directory."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from waiting import wait_for

# With the default body buffer of 16 KiB, it would take an upload much more slowly.
CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path temporary;
    fastcgi_temp_path temporary;
    proxy_temp_path temporary;
    scgi_temp_path temporary;
    uwsgi_temp_path temporary;
    server {
        listen 127.0.0.1:%d;
        root .;
        sendfile on;
        dav_methods PUT;
        client_max_body_size 0;
        client_body_buffer_size 256k;
    }
}
"""


@contextmanager
def open_nginx(directory: Path) -> Iterator[str]:
    """Yields the URL of `directory`."""
    with socket.create_server(("127.0.0.1", 0)) as vacancy:
        port = vacancy.getsockname()[1]
    (directory / "nginx.conf").write_text(CONFIG % port)
    command = ["nginx", "-e", "stderr", "-p", str(directory), "-c", "nginx.conf"]
    with subprocess.Popen(command) as nginx:
        try:
            # It writes this once it has the port.
            wait_for((directory / "nginx.pid").exists, "nginx to listen")
            yield f"http://127.0.0.1:{port}"
        finally:
            nginx.terminate()
