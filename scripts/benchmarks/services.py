"""Debian's nginx, PHP-FPM and MariaDB on loopback: the server on one CPU, its load on the other."""

import re
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from .processes import WORKLOAD_CPU, Command, Process
from .stacks import scratch_folder

# The machine's speed drifts, so many short bursts compare better than a few long ones.
BURST_S = 0.25
CONNECTIONS = 8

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
master_process off;
pid {folder}/nginx.pid;
events {{}}
http {{
  access_log off;
  keepalive_requests 1000000;
  client_body_temp_path {folder}/body;
  fastcgi_temp_path {folder}/fastcgi;
  server {{
    listen 127.0.0.1:{port};
    root {folder};
    location = /index.php {{
      fastcgi_pass unix:{folder}/php.sock;
      fastcgi_param REQUEST_METHOD $request_method;
      fastcgi_param SCRIPT_FILENAME {folder}/index.php;
    }}
  }}
}}
"""


@dataclass(frozen=True)
class Burst:
    requests: int
    per_second: float
    p99_us: float


@dataclass(frozen=True)
class Service:
    title: str
    pids: str  # as -p takes them
    burst: Callable[[], Burst]


def unused_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def found_in(process: Process, pattern: str) -> re.Match[str]:
    if match := re.search(pattern, process.out()):
        return match
    raise process.failure("gave no result")


def http_burst(url: str) -> Burst:
    with Process(["/usr/bin/wrk", "-t1", f"-c{CONNECTIONS}", "-d5s", "--latency", url]) as load:
        time.sleep(BURST_S)  # wrk's own durations are whole seconds.
        load.interrupt()
        if "Non-2xx" in load.out() or "Socket errors" in load.out():
            raise load.failure("got errors")
        p99, unit = found_in(load, r"99% +([\d.]+)(us|ms|s)").groups()
        return Burst(int(found_in(load, r"(\d+) requests in")[1]),
                     float(found_in(load, r"Requests/sec: +([\d.]+)")[1]),
                     float(p99) * {"us": 1, "ms": 1e3, "s": 1e6}[unit])


def configure(path: Path, template: str, port: int = 0) -> Path:
    path.write_text(template.format(folder=path.parent, port=port))
    return path


@contextmanager
def nginx_in(folder: Path, page: str) -> Iterator[tuple[int, Callable[[], Burst]]]:
    port = unused_port()
    folder.chmod(0o755)
    settings = configure(folder / "nginx.conf", NGINX, port)
    with Process(["/usr/sbin/nginx", "-e", "stderr", "-c", settings], WORKLOAD_CPU) as server:
        server.wait_until(lambda _: is_listening(port))
        yield server.pid, lambda: http_burst(f"http://127.0.0.1:{port}/{page}")


@contextmanager
def nginx() -> Iterator[Service]:
    with scratch_folder() as folder, nginx_in(folder, "page.txt") as (pid, burst):
        (folder / "page.txt").write_text("x" * 4096)
        yield Service("nginx", str(pid), burst)


@contextmanager
def web_stack(title: str, php_source: str) -> Iterator[Service]:
    with scratch_folder() as folder, nginx_in(folder, "index.php") as (nginx_pid, burst):
        (folder / "index.php").write_text(php_source)
        settings = configure(folder / "fpm.conf", PHP_FPM)
        with Process(["/usr/sbin/php-fpm8.2", "-n", "-F", "-y", settings], WORKLOAD_CPU) as php:
            php.wait_until(lambda _: (folder / "php.sock").exists())
            yield Service(f"nginx and PHP-FPM, {title}", f"{nginx_pid},{php.pid}", burst)


def query_burst(sysbench: Command, queries: int) -> Burst:
    with Process([*sysbench, f"--threads={CONNECTIONS}", f"--events={queries}", "--time=0",
                  "--histogram", "run"]) as load:
        load.wait(poll_s=0.02)
        per_second = float(found_in(load, r"queries: +\d+ +\(([\d.]+) per sec")[1])
        # Its own percentile has two decimals of a millisecond, and the histogram three.
        rows = re.findall(r"^ +([\d.]+) \|[* ]*(\d+)$", load.out(), re.MULTILINE)
        totals = accumulate(int(count) for _, count in rows)
        p99_ms = next(row[0] for row, total in zip(rows, totals) if total >= 0.99 * queries)
        return Burst(queries, per_second, 1000 * float(p99_ms))


@contextmanager
def mariadb() -> Iterator[Service]:
    """Reads of one row by its key, which is as little work for each wake-up as a query can be."""
    port = unused_port()
    sysbench = ["/usr/bin/sysbench", "oltp_point_select", "--mysql-host=127.0.0.1",
                f"--mysql-port={port}"]
    client = ["/usr/bin/mariadb", "--no-defaults", "--host=127.0.0.1", f"--port={port}"]
    with scratch_folder() as folder, Process(
            ["/usr/sbin/mariadbd", "--no-defaults", "--user=root", "--skip-grant-tables",
             "--bind-address=127.0.0.1", f"--port={port}", f"--datadir={folder}",
             f"--socket={folder}/socket"], WORKLOAD_CPU) as server:
        server.wait_until(lambda _: "ready for connections" in server.err())
        for step in ([*client, "-e", "CREATE DATABASE sbtest"], [*sysbench, "prepare"]):
            with Process(step) as process:
                process.wait()
        queries = round(query_burst(sysbench, 10_000).per_second * BURST_S)
        yield Service("MariaDB", str(server.pid), lambda: query_burst(sysbench, queries))
