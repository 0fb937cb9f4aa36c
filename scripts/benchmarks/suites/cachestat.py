"""cachestat on cached 4 KiB reads. libbpf-tools' own loads neither here nor on Linux 6.1."""

import json
from collections.abc import Iterator

from .. import tracers
from ..measure import Settings, Work, added_cost, beside_trace, footprint
from ..processes import Process, Truth, workload
from ..results import Comparison

READS = Work("cached 4 KiB read",
             lambda reads: workload("page_cache", "/var/tmp", 256, reads, "timed"), 200_000)


def counted_hits(process: Process, truth: Truth) -> bool:
    return bool(json.loads(process.out())["hits"] >= truth["events"])


def run(settings: Settings) -> Iterator[Comparison]:
    ours = [tracers.tracelet("cachestat", ["--json", "--interval", 0], counted_hits)]
    yield added_cost("cachestat", READS, ours, settings)
    yield added_cost("cachestat, outside its target", READS, ours, settings, run=beside_trace)
    yield from footprint("cachestat", ours, READS.command(0), settings, most_megabytes=15)
