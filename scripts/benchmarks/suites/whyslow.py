"""whyslow on a storm of context switches, and on nginx with PHP-FPM at full load."""

import json
import statistics
from collections.abc import Iterator

from .. import tracers
from ..measure import Settings, added_cost
from ..processes import Process, Truth, tool
from ..results import TRACELET, Comparison, Limit
from ..tracers import LIBBPF_TOOLS
from ..web import web_stack
from .offcputime import PING_PONG, covers, libbpf_counted

PAGES = {
    "a page that sorts 300 rows": """<?php
        $rows = [];
        for ($i = 0; $i < 300; $i++) $rows[] = ['id' => $i, 'sum' => md5((string)$i)];
        usort($rows, fn($a, $b) => strcmp($a['sum'], $b['sum']));
        echo json_encode($rows);""",
    "an empty page": "<?php echo 'ok';",
}


def counted(process: Process, truth: Truth) -> bool:
    ledger = json.loads(process.out())["ledger"]
    return covers(ledger["pipe"] + ledger["run_queue"], truth)


def throughput_lost(page: str, settings: Settings) -> Comparison:
    """Each traced second is compared with the untraced ones before and after it."""
    lost = []
    with web_stack(PAGES[page]) as web:
        untraced = [web.requests_per_second()]
        for _ in range(settings.rounds()):
            with Process(tool("whyslow", "--json", "--children", "-p", web.pids, "1m")) as tracer:
                tracer.wait_until(tracers.says_tracing)
                traced = web.requests_per_second()
                tracer.interrupt()
                if json.loads(tracer.out())["verdict"] == "idle":
                    raise tracer.failure("did not see the load")
            untraced.append(web.requests_per_second())
            lost.append(100 * (1 - traced / statistics.mean(untraced[-2:])))
    return Comparison(f"whyslow on nginx and PHP-FPM, {page}: throughput lost", "%",
                      {TRACELET: lost}, [Limit(plus=3)],
                      f"untraced: {statistics.median(untraced):,.0f} requests a second")


def run(settings: Settings) -> Iterator[Comparison]:
    contenders = [tracers.floor("sched_switch"),
                  tracers.tracelet("whyslow", ["--json", "1m"], counted),
                  tracers.libbpf_tool("offcputime", [], libbpf_counted)]
    yield added_cost("whyslow beside offcputime", PING_PONG, contenders, settings,
                     [Limit(LIBBPF_TOOLS)])
    for page in PAGES:
        yield throughput_lost(page, settings)
