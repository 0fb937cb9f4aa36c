"""syscount on a getppid loop."""

import json
from collections.abc import Iterator

from .. import tracers
from ..measure import Settings, Work, added_cost, beside_trace, footprint
from ..processes import Process, Truth, workload
from ..results import FLOOR, Comparison, Limit
from ..tracers import LIBBPF_TOOLS, PID, Check, number_after

GETPPID = Work("system call", lambda calls: workload("syscalls", "getppid", calls), 400_000)
BPFTRACE_COUNT = f"""
    tracepoint:raw_syscalls:sys_exit /pid == {PID}/ {{ @calls[args->id] = count(); }}"""
BPFTRACE_LATENCY = f"""
    tracepoint:raw_syscalls:sys_enter /pid == {PID}/ {{ @start[tid] = nsecs; }}
    tracepoint:raw_syscalls:sys_exit /pid == {PID}/ {{
        @calls[args->id] = count(); @ns[args->id] = sum(nsecs - @start[tid]); }}"""


def our_count(process: Process, truth: Truth) -> bool:
    rows = json.loads(process.out())["rows"]
    return [row["count"] for row in rows if row["syscall"] == "getppid"] == [truth["events"]]


def count_in(pattern: str, least_share: float = 1) -> Check:
    return lambda process, truth: number_after(pattern, process) >= least_share * truth["events"]


def bpf_tracers(options: list[str], program: str) -> list[tracers.Tracer]:
    return [tracers.tracelet("syscount", ["--json", *options], our_count),
            tracers.libbpf_tool("syscount", options, count_in(r"^getppid +(\d+)")),
            tracers.bpftrace(program, count_in(r"^@calls\[110\]: (\d+)"))]


def run(settings: Settings) -> Iterator[Comparison]:
    floor = tracers.floor("sys_exit")
    counters = bpf_tracers([], BPFTRACE_COUNT)
    # perf trace drops events when its buffer fills, though the target has paid for them.
    others = [tracers.perf("trace", ["-s"], count_in(r"^ +getppid +(\d+)", 0.5), slowness=20),
              tracers.strace(["-c"], count_in(r"(\d+) +getppid$"))]
    yield added_cost("syscount", GETPPID, [floor, *counters, *others], settings,
                     [Limit(LIBBPF_TOOLS, 0.7), Limit(FLOOR, plus=10), Limit(FLOOR, 1.1)])
    yield added_cost("syscount -L", GETPPID,
                     [tracers.floor("sys_enter", "sys_exit"),
                      *bpf_tracers(["-L"], BPFTRACE_LATENCY)], settings, [Limit(LIBBPF_TOOLS, 0.6)])
    yield added_cost("syscount, outside its target", GETPPID, [floor, *counters[:2]], settings,
                     [Limit(LIBBPF_TOOLS)], beside_trace)
    yield from footprint("syscount", [*counters, *others], GETPPID.command(0), settings,
                         start_target=Limit(LIBBPF_TOOLS), most_megabytes=15)
