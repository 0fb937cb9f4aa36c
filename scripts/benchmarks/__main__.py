"""Measures the tools beside their peers, interleaved in one run, and prints ratios."""

import argparse
import importlib
import json
import os
import pkgutil
import signal
import sys
from pathlib import Path

from . import chart, report, suites
from .measure import Settings
from .processes import TRACER_CPU, BenchError
from .results import Comparison


def parse_arguments(names: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE",
                        help=f"any of {', '.join(names)} (all)")
    parser.add_argument("--quick", action="store_true", help="fewer and shorter rounds")
    parser.add_argument("--json", action="store_true", help="print JSON Lines, with every round")
    parser.add_argument("--svg", type=Path, metavar="FILE", help="also draw the results as a chart")
    arguments = parser.parse_args()
    for name in set(arguments.suites) - set(names):
        parser.error(f"there is no suite {name}; choose from {', '.join(names)}")
    return arguments


def main() -> int:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    arguments = parse_arguments(names)
    # Leave through the `with` blocks, so that no tracer stays attached.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    os.sched_setaffinity(0, {TRACER_CPU})
    print(report.machine(), file=sys.stderr if arguments.json else sys.stdout)

    status = 0
    results: list[Comparison] = []
    for name in arguments.suites or names:
        suite = importlib.import_module(f"{suites.__name__}.{name}")
        try:
            for comparison in suite.run(Settings(arguments.quick)):
                results.append(comparison)
                print(json.dumps({"suite": name, **report.as_json(comparison)}) if arguments.json
                      else report.as_text(comparison), flush=True)
        except BenchError as error:
            print(f"bench: suite {name} failed: {error}", file=sys.stderr)
            status = 1
    if arguments.svg:
        arguments.svg.write_text(chart.draw(results))
    return status


if __name__ == "__main__":
    sys.exit(main())
