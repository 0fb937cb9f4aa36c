"""What tracers cost a saturated server, in throughput and in its slowest requests' latency."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence

from .calm import Turn
from .measure import Settings, turns
from .results import Comparison, Limit, Rounds
from .services import Burst, Service
from .tracers import Tracer

SETTLING_S = 0.1
ROUNDS = 41


def traced_burst(service: Service, tracer: Tracer) -> Burst:
    with tracer.attached(service.pids) as process:
        time.sleep(SETTLING_S)
        burst = service.burst()
        tracer.stop(process, {"events": burst.requests})
    time.sleep(SETTLING_S)  # The kernel frees the tracer's maps in the background.
    return burst


def every_turn(service: Service, tracers: Sequence[Tracer],
               rounds: int) -> dict[str, list[Turn[Burst]]]:
    """Bursts vary one by one, so a burst between two chosen for their speed would look slow."""
    taken: dict[str, list[Turn[Burst]]] = {tracer.name: [] for tracer in tracers}
    before = service.burst()
    for tracer in turns(tracers, rounds):
        turn = Turn(before, traced_burst(service, tracer), service.burst())
        taken[tracer.name].append(turn)
        before = turn.after
    return taken


def service_cost(title: str, service: Service, tracers: Sequence[Tracer], settings: Settings,
                 target: Sequence[Limit] = ()) -> Iterator[Comparison]:
    """Each burst is compared with the untraced ones before and after it."""
    taken = every_turn(service, tracers, settings.rounds(ROUNDS))

    def rise_percent(figure: Callable[[Burst], float], sign: int = 1) -> Rounds:
        return {name: [sign * 100 * (2 * figure(turn.traced)
                                     / (figure(turn.before) + figure(turn.after)) - 1)
                       for turn in own] for name, own in taken.items()}

    untraced = [turn.before for turn in taken[tracers[0].name]]
    per_second = statistics.median(burst.per_second for burst in untraced)
    p99_us = statistics.median(burst.p99_us for burst in untraced)
    yield Comparison(f"{title} on {service.title}: throughput lost", "%",
                     rise_percent(lambda burst: burst.per_second, -1), target,
                     f"untraced: {per_second:,.0f} requests a second")
    yield Comparison(f"{title} on {service.title}: rise in p99 latency", "%",
                     rise_percent(lambda burst: burst.p99_us), note=f"untraced: {p99_us:,.0f} us")
