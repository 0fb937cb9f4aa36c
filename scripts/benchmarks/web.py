"""Debian's nginx in front of PHP-FPM on loopback, both on the workload's CPU."""

import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .processes import WORKLOAD_CPU, Process
from .stacks import scratch_folder

PHP_FPM = """
[global]
error_log = {folder}/php.log
[www]
user = nobody
listen = {folder}/php.sock
listen.mode = 0666
pm = static
pm.max_children = 4
"""
NGINX = """
daemon off;
pid {folder}/nginx.pid;
events {{}}
http {{
  access_log off;
  client_body_temp_path {folder}/body;
  fastcgi_temp_path {folder}/fastcgi;
  server {{
    listen 127.0.0.1:{port};
    location / {{
      fastcgi_pass unix:{folder}/php.sock;
      fastcgi_param REQUEST_METHOD $request_method;
      fastcgi_param SCRIPT_FILENAME {folder}/index.php;
    }}
  }}
}}
"""


@dataclass(frozen=True)
class WebStack:
    pids: str  # of the two masters, as -p takes them
    port: int

    def requests_per_second(self) -> float:
        url = f"http://127.0.0.1:{self.port}/"
        with Process(["/usr/bin/wrk", "-t1", "-c8", "-d1s", url]) as load:
            load.wait_until(lambda _: "Transfer/sec" in load.out(), poll_s=0.05)
            if "Non-2xx" in load.out():
                raise load.failure("got errors")
            return float(re.findall(r"Requests/sec: +([\d.]+)", load.out())[0])


def unused_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def web_stack(php_source: str) -> Iterator[WebStack]:
    port = unused_port()
    with scratch_folder() as folder:
        def configure(name: str, template: str) -> Path:
            (folder / name).write_text(template.format(folder=folder, port=port))
            return folder / name

        folder.chmod(0o755)
        (folder / "index.php").write_text(php_source)
        php_command = ["/usr/sbin/php-fpm8.2", "-n", "-F", "-y", configure("fpm.conf", PHP_FPM)]
        nginx_command = ["/usr/sbin/nginx", "-e", "stderr", "-c", configure("nginx.conf", NGINX)]
        with (Process(php_command, WORKLOAD_CPU) as php,
              Process(nginx_command, WORKLOAD_CPU) as nginx):
            php.wait_until(lambda _: (folder / "php.sock").exists())
            nginx.wait_until(lambda _: is_listening(port))
            yield WebStack(f"{nginx.pid},{php.pid}", port)
