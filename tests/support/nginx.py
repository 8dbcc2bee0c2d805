"""Debian's nginx, as one process of our own."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from waiting import wait_for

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
    include site.conf;
}
"""


@contextmanager
def running_nginx(directory: Path, site: str) -> Iterator[None]:
    (directory / "nginx.conf").write_text(CONFIG)
    (directory / "site.conf").write_text(site)
    command = ["nginx", "-e", "stderr", "-p", str(directory), "-c", "nginx.conf"]
    with subprocess.Popen(command) as nginx:
        try:
            # It writes this once it has the port.
            wait_for((directory / "nginx.pid").exists, "nginx to listen")
            yield
        finally:
            nginx.terminate()
