"""stackview: reading and drawing large inputs, beside sort and perf report."""

import os
import random
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..measure import MEGABYTE, Settings, traced
from ..processes import TRACER_CPU, WORKLOAD_CPU, BenchError, Command, tool
from ..results import TRACELET, Comparison, Limit, Rounds
from ..stacks import perf_record, python, scratch_folder
from ..tracers import tracelet

SORT = "sort"
PERF_REPORT = "perf report"
SAMPLE_HZ = 4999
Stack = list[str]


@dataclass(frozen=True)
class Cost:
    wall_ms: float
    peak_megabytes: float


def cost_of(command: Command, output: Path) -> Cost:
    """On two CPUs, since sort uses both."""
    words = [str(word) for word in command]
    with output.open("wb") as out:
        start_s = time.monotonic()
        child = subprocess.Popen(
            words, stdout=out, stderr=subprocess.DEVNULL, env={**os.environ, "LC_ALL": "C"},
            preexec_fn=lambda: os.sched_setaffinity(0, {TRACER_CPU, WORKLOAD_CPU}))
        _, child.returncode, usage = os.wait4(child.pid, 0)
        wall_ms = (time.monotonic() - start_s) * 1000
    if child.returncode != 0:
        raise BenchError(f"{' '.join(words)} failed")
    return Cost(wall_ms, usage.ru_maxrss * 1024 / MEGABYTE)


def costs(commands: dict[str, Command], rounds: int, folder: Path) -> tuple[Rounds, Rounds]:
    """Each command's stdout is left in the file of its name."""
    wall_ms: Rounds = defaultdict(list)
    megabytes: Rounds = defaultdict(list)
    for _ in range(rounds):
        for name, command in commands.items():
            cost = cost_of(command, folder / name)
            wall_ms[name].append(cost.wall_ms)
            megabytes[name].append(cost.peak_megabytes)
    return wall_ms, megabytes


def random_stacks(count: int) -> Iterator[Stack]:
    """Walks through a call graph, in no order. They share their first calls and little else."""
    chance = random.Random(1)
    names = [f"mod{number % 40}::function_{number}" for number in range(20_000)]
    callees = [chance.choices(range(len(names)), k=4) for _ in names]
    for _ in range(count):
        function, stack = 0, []
        for choice in chance.choices(range(4), k=chance.randint(15, 33)):
            function = callees[function][choice]
            stack.append(names[function])
        yield stack


def folded_line(number: int, stack: Stack) -> str:
    return f"server;{';'.join(stack)} {number % 97 + 1}\n"


def perf_script_sample(number: int, stack: Stack) -> str:
    frames = "".join(f"\t    55d0c0de1139 {name}+0x1c (/usr/bin/server)\n" for name in stack[::-1])
    return f"server 41 [001] {100 + number / 1000:.6f}: 1000000 cpu-clock: \n{frames}\n"


def write_stacks(path: Path, count: int, spell: Callable[[int, Stack], str]) -> Path:
    with path.open("w") as file:
        file.writelines(spell(number, stack) for number, stack in enumerate(random_stacks(count)))
    return path


def growth(kind: str, spell: Callable[[int, Stack], str], settings: Settings,
           folder: Path) -> Comparison:
    many = settings.work(200_000)
    few = f"{many // 10:,} stacks"
    commands = {name: tool("stackview", write_stacks(folder / f"{kind}-{count}", count, spell),
                           "-o", folder / "out.svg")
                for name, count in ((TRACELET, many), (few, many // 10))}
    return Comparison(f"stackview: {kind} text of {many:,} stacks to SVG", "ms",
                      costs(commands, settings.rounds(5), folder)[0], [Limit(few, 13)],
                      "growth is linear if ten times the stacks take about ten times as long")


def beside_sort(settings: Settings, folder: Path) -> Iterator[Comparison]:
    text = write_stacks(folder / "large", settings.work(200_000), folded_line)
    size = f"{text.stat().st_size / MEGABYTE:.0f} MB"
    commands: dict[str, Command] = {TRACELET: tool("stackview", text, "-o", folder / "out.svg"),
                                    SORT: ["/usr/bin/sort", text]}
    wall_ms, megabytes = costs(commands, settings.rounds(5), folder)
    yield Comparison(f"stackview: {size} of folded text to SVG", "ms", wall_ms, [Limit(SORT, 2)],
                     "sort runs with LC_ALL=C, on two CPUs")
    yield Comparison("stackview: peak memory for that", "MB", megabytes, [Limit(plus=300)])


def beside_perf_report(settings: Settings, folder: Path) -> Comparison:
    recording, perf_data = folder / "cpu.pb.gz", folder / "perf.data"
    samples = settings.work(5000)
    command = python(samples * 1000 // SAMPLE_HZ)
    traced(tracelet("profile", ["-F", SAMPLE_HZ, "-o", recording], lambda *_: True), command)
    traced(perf_record(["-e", "cpu-clock", "-F", SAMPLE_HZ], perf_data), command)
    commands: dict[str, Command] = {
        TRACELET: tool("stackview", "--stdio", recording),
        PERF_REPORT: ["/usr/bin/perf", "report", "--stdio", "--no-inline", "-g", "none",
                      "-i", perf_data]}
    wall_ms = costs(commands, settings.rounds(3), folder)[0]
    for name in commands:
        if "Py_BytesMain" not in (folder / name).read_text(errors="replace"):
            raise BenchError(f"the report of {name} has no whole stack")
    return Comparison(f"stackview: self and total by function, for {samples:,} samples of python3",
                      "ms", wall_ms, [Limit(PERF_REPORT, 0.1)])


def run(settings: Settings) -> Iterator[Comparison]:
    with scratch_folder() as folder:
        yield growth("folded", folded_line, settings, folder)
        yield growth("perf script", perf_script_sample, settings, folder)
        yield from beside_sort(settings, folder)
        yield beside_perf_report(settings, folder)
