"""eventcount's start-up, and what it and profile -e add to each event."""

import json
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator

from .. import tracers
from ..measure import Settings, added_cost
from ..processes import BenchError, Command, Process, Truth, tool
from ..results import TRACELET, Comparison, Limit, Rounds
from ..tracers import PID
from .syscount import GETPPID, count_in

PERF_STAT = "perf stat"
CALL = "syscalls:sys_enter_getppid"
RUNS_A_ROUND = 10


def whole_run_ms(command: Command) -> float:
    start_s = time.monotonic()
    outcome = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    elapsed_ms = (time.monotonic() - start_s) * 1000
    if "page-faults" not in outcome.stdout + outcome.stderr:
        raise BenchError(f"{command} counted nothing\n{outcome.stderr}")
    return elapsed_ms


def start_up(settings: Settings) -> Comparison:
    commands: dict[str, Command] = {TRACELET: tool("eventcount", "--", "true"),
                                    PERF_STAT: ["/usr/bin/perf", "stat", "--", "true"]}
    rounds: Rounds = defaultdict(list)
    for _ in range(settings.rounds()):
        for name, command in commands.items():
            rounds[name].append(min(whole_run_ms(command) for _ in range(RUNS_A_ROUND)))
    return Comparison("eventcount -- true: start to exit", "ms", rounds, [Limit(PERF_STAT)])


def counted(process: Process, truth: Truth) -> bool:
    return [row["count"] for row in json.loads(process.out())["events"]] == [truth["events"]]


def profiled(process: Process, truth: Truth) -> bool:
    report = json.loads(process.out())
    return bool(report["samples"] == truth["events"] and report["lost"] < truth["events"] / 100)


def run(settings: Settings) -> Iterator[Comparison]:
    yield start_up(settings)
    hook = f"tracepoint:{CALL} /pid == {PID}/"
    calls = count_in(r"^(?:@|\]): (\d+)")
    yield added_cost("eventcount -e syscalls:...", GETPPID, [
        tracers.floor("sys_enter"),
        tracers.tracelet("eventcount", ["--json", "-e", CALL], counted),
        tracers.bpftrace(f"{hook} {{ @ = count(); }}", calls)], settings)
    yield added_cost("profile -e syscalls:... (bpftrace: by frame pointers)", GETPPID, [
        tracers.tracelet("profile", ["--json", "-U", "-e", CALL], profiled),
        tracers.bpftrace(f"{hook} {{ @[ustack] = count(); }}", calls)], settings)
