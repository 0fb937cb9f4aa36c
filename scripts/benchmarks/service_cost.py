"""What tracers cost a saturated server, in throughput and in its slowest requests' latency."""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from .measure import Settings
from .results import Comparison, Limit, Rounds
from .services import Burst, Service
from .tracers import Tracer

ROUNDS = 11
SETTLING_S = 0.1


def traced_burst(service: Service, tracer: Tracer) -> Burst:
    with tracer.attached(service.pids) as process:
        time.sleep(SETTLING_S)
        burst = service.burst()
        tracer.stop(process, {"events": burst.requests})
    return burst


def service_cost(title: str, service: Service, tracers: Sequence[Tracer], settings: Settings,
                 target: Sequence[Limit] = ()) -> Iterator[Comparison]:
    """Each round's bursts are compared with the untraced ones before and after it."""
    lost: Rounds = defaultdict(list)
    slower: Rounds = defaultdict(list)
    untraced = [service.burst()]
    for number in range(settings.rounds(ROUNDS)):
        order = tracers[::-1] if number % 2 else tracers
        bursts = {tracer.name: traced_burst(service, tracer) for tracer in order}
        untraced.append(service.burst())
        per_second = statistics.mean(burst.per_second for burst in untraced[-2:])
        p99_us = statistics.mean(burst.p99_us for burst in untraced[-2:])
        for name, burst in bursts.items():
            lost[name].append(100 * (1 - burst.per_second / per_second))
            slower[name].append(100 * (burst.p99_us / p99_us - 1))
    per_second = statistics.median(burst.per_second for burst in untraced)
    p99_us = statistics.median(burst.p99_us for burst in untraced)
    yield Comparison(f"{title} on {service.title}: throughput lost", "%", lost, target,
                     f"untraced: {per_second:,.0f} requests a second")
    yield Comparison(f"{title} on {service.title}: rise in p99 latency", "%", slower,
                     note=f"untraced: {p99_us:,.0f} us")
