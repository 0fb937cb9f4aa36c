"""biotop on direct 4 KiB reads. libbpf-tools' own needs kprobes on functions that are inlined."""

import json
from collections.abc import Iterator

from .. import tracers
from ..measure import Settings, Work, added_cost, footprint
from ..processes import Process, Truth, workload
from ..results import Comparison

READS = Work("direct 4 KiB read",
             lambda reads: workload("direct_io", "/var/tmp", reads, 4096), 2000)


def counted_reads(process: Process, truth: Truth) -> bool:
    return bool(sum(row["reads"] for row in json.loads(process.out())["rows"]) >= truth["events"])


def run(settings: Settings) -> Iterator[Comparison]:
    ours = [tracers.tracelet("biotop", ["--json", "--interval", 0], counted_reads)]
    yield added_cost("biotop", READS, ours, settings)
    yield from footprint("biotop", ours, READS.command(0), settings, most_megabytes=15)
