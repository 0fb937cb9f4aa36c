"""The kernel's own statistics of each BPF program's run time.

The kernel reads its clock around each run for these, so they overstate small programs.
"""

import ctypes
import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from .processes import BenchError, Process

BPF_STATS_RUN_TIME = 0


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
