"""The time that each event spends in each BPF program, which shows where a cost lies."""

from collections import defaultdict
from collections.abc import Iterator

from ..measure import Settings, Work
from ..processes import Workload, workload
from ..results import Comparison, Rounds
from ..run_time import programs_of, run_time_statistics
from ..tracers import tracelet
from .offcputime import PING_PONG
from .syscount import GETPPID

# Programs that run less often than this for each event are not on the hot path.
FEWEST_RUNS = 0.1
SAMPLES = Work("sample", lambda samples: workload("interruptions", samples // 5), 1500)
CASES: list[tuple[str, list[str], Work]] = [
    ("syscount", [], GETPPID), ("syscount", ["-L"], GETPPID), ("runqlat", [], PING_PONG),
    ("offcputime", [], PING_PONG), ("whyslow", ["1m"], PING_PONG),
    ("profile", ["-F", "4999"], SAMPLES)]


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
