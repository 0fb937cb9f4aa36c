"""Measurements that suites share. Contenders take turns, so a drift in speed hits all alike."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from .processes import Command, Truth, Workload, workload
from .results import Comparison, Limit, Rounds
from .tracers import Tracer

MEGABYTE = 1e6
IDLE_WORKLOAD = workload("syscalls", "getppid", 0)


@dataclass(frozen=True)
class Settings:
    quick: bool

    def rounds(self, full: int = 9) -> int:
        return min(full, 3) if self.quick else full

    def work(self, full: int) -> int:
        return full // 4 if self.quick else full


@dataclass(frozen=True)
class Work:
    """A workload whose truth has `events`, `elapsed_ns` and, from laps.h, `undisturbed_ns`."""
    event: str
    command: Callable[[int], Command]  # From an amount of work.
    amount: int


def turns(tracers: Sequence[Tracer], rounds: int) -> Iterator[Tracer]:
    for round_number in range(rounds):
        yield from (tracer for tracer in tracers if tracer.slowness == 1 or round_number < 3)


def untraced(command: Command) -> Truth:
    with Workload(command) as target:
        return target.complete()


def traced(tracer: Tracer, command: Command) -> Truth:
    with Workload(command) as target, tracer.attached(target.pid) as process:
        truth = target.complete()
        tracer.stop(process, truth)
    return truth


def beside_trace(tracer: Tracer, command: Command) -> Truth:
    """Runs the command while the tracer watches another, idle process."""
    with Workload(IDLE_WORKLOAD) as target, tracer.attached(target.pid):
        return untraced(command)


def added_cost(title: str, work: Work, tracers: Sequence[Tracer], settings: Settings,
               target: Sequence[Limit] = (),
               run: Callable[[Tracer, Command], Truth] = traced) -> Comparison:
    """The time for one event under each tracer, less that in an untraced run just before."""
    def event_ns(truth: Truth) -> float:
        return truth.get("undisturbed_ns", truth["elapsed_ns"]) / truth["events"]

    amount = settings.work(work.amount)
    baselines_ns = []
    added_ns: Rounds = defaultdict(list)
    for tracer in turns(tracers, settings.rounds()):
        baselines_ns.append(event_ns(untraced(work.command(amount))))
        truth = run(tracer, work.command(max(1, amount // tracer.slowness)))
        added_ns[tracer.name].append(event_ns(truth) - baselines_ns[-1])
    return Comparison(f"{title}: time added to each {work.event}", "ns", added_ns, target,
                      f"untraced: {statistics.median(baselines_ns):,.0f} ns")


def footprint(title: str, tracers: Sequence[Tracer], command: Command, settings: Settings, *,
              most_megabytes: float, start_target: Limit | None = None) -> Iterator[Comparison]:
    """The time from start to attached, and the memory then, with this workload as the target."""
    start_ms: Rounds = defaultdict(list)
    megabytes: Rounds = defaultdict(list)
    for tracer in turns(tracers, settings.rounds(5)):
        with Workload(command) as target:
            start_s = time.monotonic()
            with tracer.attached(target.pid) as process:
                start_ms[tracer.name].append((time.monotonic() - start_s) * 1000)
                megabytes[tracer.name].append(process.memory_bytes() / MEGABYTE)
    yield Comparison(f"{title}: start-up", "ms", start_ms, [start_target] if start_target else [])
    yield Comparison(f"{title}: memory, resident plus BPF maps", "MB", megabytes,
                     [Limit(plus=most_megabytes)])
