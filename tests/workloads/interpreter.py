"""Keeps Debian's python3 busy for MS milliseconds of CPU time, in the interpreter and in C."""

import json
import sys
import time


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


print("ready", flush=True)
sys.stdin.readline()
start_ns = time.process_time_ns()
while time.process_time_ns() - start_ns < int(sys.argv[1]) * 1_000_000:
    fibonacci(15)
    json.loads(json.dumps(sorted((str(n * 7919 % 1000) for n in range(500)), key=len)))
print("truth", json.dumps({"cpu_ns": time.process_time_ns() - start_ns}), flush=True)
# A tracer that saw the process end would start on its report.
sys.stdin.readline()
