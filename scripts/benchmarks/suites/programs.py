"""The kernel's own run-time statistics for each BPF program, which show where a cost lies.

The kernel reads its clock around each run for these, so they overstate small programs.
"""

import ctypes
import json
import os
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from ..measure import Settings, Work
from ..processes import BenchError, Process, Workload, workload
from ..results import Comparison, Rounds
from ..tracers import tracelet
from .offcputime import PING_PONG
from .syscount import GETPPID

BPF_STATS_RUN_TIME = 0
# Programs that run less often than this for each event are not on the hot path.
FEWEST_RUNS = 0.1
SAMPLES = Work("sample", lambda samples: workload("interruptions", samples // 5), 1500)
CASES: list[tuple[str, list[str], Work]] = [
    ("syscount", [], GETPPID), ("syscount", ["-L"], GETPPID), ("runqlat", [], PING_PONG),
    ("offcputime", [], PING_PONG), ("whyslow", ["1m"], PING_PONG),
    ("profile", ["-F", "4999"], SAMPLES)]


@contextmanager
def run_time_statistics() -> Iterator[None]:
    """They are kept for as long as this descriptor is open."""
    descriptor = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(BPF_STATS_RUN_TIME)
    if descriptor < 0:
        raise BenchError(f"cannot enable BPF statistics: {os.strerror(-descriptor)}")
    try:
        yield
    finally:
        os.close(descriptor)


def programs_of(process: Process) -> list[tuple[str, int, int]]:
    """Each program's name, runs and nanoseconds."""
    listing = subprocess.run(["/usr/sbin/bpftool", "--json", "prog"], capture_output=True,
                             check=True).stdout
    own = {int(fields["prog_id"]) for fields in process.descriptors() if "prog_id" in fields}
    return [(program["name"], program.get("run_cnt", 0), program.get("run_time_ns", 0))
            for program in json.loads(listing) if program["id"] in own]


def run(settings: Settings) -> Iterator[Comparison]:
    with run_time_statistics():
        for name, options, work in CASES:
            tracer = tracelet(name, options, lambda *_: True)
            time_ns: Rounds = defaultdict(list)
            for _ in range(settings.rounds(5)):
                with Workload(work.command(work.amount), outlives_work=True) as target:
                    with tracer.attached(target.pid) as process:
                        events = target.complete().get("events", work.amount)
                        for program, runs, total_ns in programs_of(process):
                            if runs >= FEWEST_RUNS * events:
                                time_ns[program].append(total_ns / events)
            yield Comparison(f"{' '.join([name, *options])}: time in each program for each "
                             f"{work.event}", "ns", time_ns)
