"""whyslow on a storm of context switches, and on nginx with PHP-FPM at full load."""

import json
from collections.abc import Iterator

from .. import tracers
from ..measure import Settings, added_cost, beside_trace
from ..processes import Process, Truth
from ..results import Comparison, Limit
from ..service_cost import service_cost
from ..services import web_stack
from ..tracers import LIBBPF_TOOLS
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


def saw_work(process: Process, _: Truth) -> bool:
    return bool(json.loads(process.out())["verdict"] != "idle")


def run(settings: Settings) -> Iterator[Comparison]:
    contenders = [tracers.floor("sched_switch"),
                  tracers.tracelet("whyslow", ["--json", "1m"], counted),
                  tracers.libbpf_tool("offcputime", [], libbpf_counted)]
    yield added_cost("whyslow beside offcputime", PING_PONG, contenders, settings,
                     [Limit(LIBBPF_TOOLS)])
    yield added_cost("whyslow, outside its target", PING_PONG, contenders, settings,
                     run=beside_trace)
    family = tracers.tracelet("whyslow", ["--json", "--children", "1m"], saw_work)
    for title, source in PAGES.items():
        with web_stack(title, source) as web:
            yield from service_cost("whyslow", web, [family], settings, [Limit(plus=3)])
