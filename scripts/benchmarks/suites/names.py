"""Naming 100,000 distinct addresses in large C++ libraries, from start to exit."""

import random
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..measure import Settings
from ..processes import BUILD, BenchError
from ..results import TRACELET, Comparison, Limit, Rounds

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
ADDRESSES = 100_000
LLVM = "llvm-symbolizer"
# It searches all symbols for each address, and would need minutes for the whole list.
ELFUTILS_ADDRESSES = ADDRESSES // 100
ELFUTILS = "eu-addr2line, 1%"


def output_of(command: Sequence[object], lines: Sequence[str] = ()) -> str:
    result = subprocess.run([str(word) for word in command], input="".join(lines), text=True,
                            capture_output=True, env={"PATH": "/usr/bin"}, check=False)
    # eu-addr2line exits with 1 when it has names but no lines.
    if result.returncode < 0 or not result.stdout:
        raise BenchError(f"{command[0]} failed: {result.stderr[-1000:]}")
    return result.stdout


def addresses_in_functions(library: Path, nm_options: Sequence[str]) -> list[str]:
    rows = (line.split() for line in output_of(["nm", "-S", *nm_options, library]).splitlines())
    functions = [(int(row[0], 16), int(row[1], 16)) for row in rows
                 if len(row) == 4 and row[2] in "tTW"]
    generator = random.Random(1)
    chosen: dict[int, None] = {}
    while len(chosen) < ADDRESSES:
        start, size = generator.choice(functions)
        chosen[start + generator.randrange(size)] = None
    return [f"{address:#x}\n" for address in chosen]


def line_numbers(output: str) -> list[list[str]]:
    """For each address, the line of each function there."""
    return [[place.split(":")[1] for place in answer.splitlines()[1::2]]
            for answer in output.strip().split("\n\n")]


def agreement(ours: str, theirs: str) -> str:
    same = sum(a == b for a, b in zip(line_numbers(ours), line_numbers(theirs)))
    if same < 0.99 * ADDRESSES or re.search(r"\+0x\w+$", ours, re.MULTILINE):
        raise BenchError(f"names are missing, or only {same:,} addresses agree with {LLVM}")
    return f"all named; {same:,} with the same inlining and lines as {LLVM}"


def naming(title: str, library: Path, nm_options: Sequence[str], settings: Settings) -> Comparison:
    addresses = addresses_in_functions(library, nm_options)
    contenders: dict[str, tuple[Sequence[object], list[str]]] = {
        TRACELET: ([BUILD / "naming/name_addresses", library, "--lines"],
                   addresses),
        LLVM: (["llvm-symbolizer-16", "--no-debuginfod", "--obj", library], addresses),
        ELFUTILS: (["eu-addr2line", "-C", "-f", "-i", "-e", library],
                   addresses[:ELFUTILS_ADDRESSES])}
    elapsed_ms: Rounds = defaultdict(list)
    outputs = {}
    for _ in range(settings.rounds(5)):
        for name, (command, lines) in contenders.items():
            start_s = time.monotonic()
            outputs[name] = output_of(command, lines)
            elapsed_ms[name].append((time.monotonic() - start_s) * 1000)
    note = (f"{agreement(outputs[TRACELET], outputs[LLVM])}; "
            f"eu-addr2line is given only {ELFUTILS_ADDRESSES:,}")
    return Comparison(f"naming {ADDRESSES:,} addresses in {title}", "ms", elapsed_ms,
                      [Limit(LLVM)], note)


def run(settings: Settings) -> Iterator[Comparison]:
    yield naming("libLLVM, from symbols", LIBRARIES / "libLLVM-16.so.1", ["-D"], settings)
    yield naming("libstdc++, with inlines and lines", LIBRARIES / "debug/libstdc++.so.6", [],
                 settings)
