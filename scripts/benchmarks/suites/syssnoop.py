"""syssnoop writing every call to a file."""

from collections import defaultdict
from collections.abc import Iterator

from .. import tracers
from ..measure import Settings, Work, added_cost
from ..processes import BenchError, Process, Truth, Workload, workload
from ..results import Comparison, Limit, Rounds

PERF_TRACE = "perf trace"
# Few enough for the buffer to hold, because a dropped call is cheaper than a shown one.
CALLS = 40_000
WORKS = {"getppid": Work("getppid", lambda calls: workload("syscalls", "getppid", calls), CALLS),
         "write": Work("write", lambda calls: workload("snooped", "writes", calls), CALLS)}
PACE_PER_S = 200_000


def lines_of(call: str, process: Process) -> int:
    return (process.out() + process.err()).count(f"{call}(")


def shows(call: str, least_share: float = 1) -> tracers.Check:
    return lambda process, truth: lines_of(call, process) >= least_share * truth["events"]


def missing_percent(tracer: tracers.Tracer, calls: int) -> float:
    with Workload(workload("snooped", "paced", calls)) as target:
        with tracer.attached(target.pid) as process:
            truth: Truth = target.complete()
            tracer.stop(process, truth)
            shown = lines_of("write", process)
    if tracer.name != PERF_TRACE and truth["elapsed_ns"] > 1.05e9 * calls / PACE_PER_S:
        raise BenchError(f"the workload could not keep its pace: {truth}")
    return max(0, 100 * (1 - shown / calls))


def run(settings: Settings) -> Iterator[Comparison]:
    for call, work in WORKS.items():
        # perf trace drops events when its buffer fills, though the target has paid for them.
        contenders = [tracers.tracelet("syssnoop", [], shows(call)),
                      tracers.perf("trace", [], shows(call, 0.1), slowness=2),
                      tracers.strace(["-y", "-T"], shows(call))]
        yield added_cost("syssnoop", work, contenders, settings, [Limit(PERF_TRACE, 0.25)])

    missing: Rounds = defaultdict(list)
    for _ in range(settings.rounds(3)):
        for tracer in (tracers.tracelet("syssnoop", [], shows("write", 0)),
                       tracers.perf("trace", [], shows("write", 0))):
            missing[tracer.name].append(missing_percent(tracer, settings.work(4 * PACE_PER_S)))
    yield Comparison(f"syssnoop: calls missing from a file, at {PACE_PER_S:,} a second", "%",
                     missing, [Limit()])
