#!/usr/bin/python3
"""usage: notices.py BUILD_FOLDER static|dynamic [--built-using]

Prints the licence notices for one of the two tracelet binaries. The linker's map says which
libraries are in it, Ninja which headers were compiled into it, and dpkg whose they are.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RELINKING = """\
Some of these libraries, among them glibc, libelf, libdw and libiberty, are under the GNU LGPL or
GPL. You may change them, link Tracelet with your own versions, and reverse-engineer the result to
debug your changes.

Their source is Debian's, at the versions below: `apt-get source NAME=VERSION` fetches it, and
Debian's snapshot archive keeps the versions that have left the mirrors. Tracelet's own is
tracelet-VERSION.tar.gz, which is made with this file. To relink, unpack that on Debian, put your
libraries (such as libdw.a or libc.a) in a folder, and run:

    LDFLAGS=-L/that/folder scripts/build {target}

Whoever passes the binary on must pass on this file, and offer those sources with it.
"""


@dataclass
class Package:
    name: str
    version: str
    source: str
    source_version: str
    linked_files: set[str] = field(default_factory=set)


def output_of(*command: str) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"notices.py: {result.stderr.strip()}\n"
                 "The notices can be gathered only for files of installed Debian packages.")
    return result.stdout


def linked_objects(build: Path, kind: str) -> set[tuple[Path, str]]:
    """Each object in the binary: its own file and "", or its archive and its name there."""
    text = (build / f"tools/tracelet/{kind}.map").read_text()
    members = re.findall(r"^(\S+\.a)\((\S+)\)", text, re.MULTILINE)
    whole = [(path, "") for path in re.findall(r"^LOAD (\S+\.o)$", text, re.MULTILINE)]
    return {((build / path).resolve(), member) for path, member in members + whole}


def compiled_headers(build: Path, objects: set[tuple[Path, str]]) -> set[Path]:
    own_members = {(archive.stem.removeprefix("lib"), member) for archive, member in objects}
    headers: set[str] = set()
    for block in output_of("ninja", "-C", str(build), "-t", "deps").split("\n\n"):
        name = block.partition(":")[0]
        target = re.search(r"CMakeFiles/(\w+)\.dir/", name)
        is_member = target and (target[1], Path(name).name) in own_members
        if is_member or (build / name, "") in objects:
            headers.update(line.strip() for line in block.splitlines()[1:])
    return {Path(os.path.normpath(build / header)) for header in headers}


def owners(paths: set[Path]) -> dict[Path, str]:
    lines = output_of("dpkg-query", "--search", *map(str, paths)).splitlines()
    found = (line.split(": ", 1) for line in lines if not line.startswith("diversion "))
    return {Path(path): re.split("[:,]", names)[0] for names, path in found}


def packages_in(build: Path, kind: str) -> list[Package]:
    objects = linked_objects(build, kind)
    linked = {path for path, _ in objects}
    outside = {path for path in linked | compiled_headers(build, objects)
               if not path.is_relative_to(ROOT) and not path.is_relative_to(build)}
    owner_of = owners(outside)
    fields = "${Package} ${Version} ${source:Package} ${source:Version}\n"
    lines = output_of("dpkg-query", "--show", f"--showformat={fields}", *set(owner_of.values()))
    packages = {line.split()[0]: line.split() for line in sorted(lines.splitlines())}
    return [Package(name, version, source, source_version,
                    {path.name for path in linked & outside if owner_of[path] == name})
            for name, version, source, source_version in packages.values()]


def section(title: str, text: str) -> str:
    return f"{'=' * 100}\n{title}\n{'=' * 100}\n\n{text.rstrip()}\n"


def notices(packages: list[Package], kind: str) -> str:
    listing = "".join(f"{each.name} {each.version}, from source {each.source}={each.source_version}"
                      f"\n    {' '.join(sorted(each.linked_files)) or 'headers only'}\n"
                      for each in packages)
    relinking = RELINKING.format(target="tracelet" if kind == "static" else "tracelet_dynamic")
    sections = [section("Tracelet", (ROOT / "LICENSE").read_text()),
                section("Code of other projects in this binary", f"{relinking}\n{listing}")]
    names_by_text: dict[str, list[str]] = {}
    for package in packages:
        text = Path(f"/usr/share/doc/{package.name}/copyright").read_text(errors="replace")
        names_by_text.setdefault(text, []).append(package.name)
    sections += [section(", ".join(names), text) for text, names in names_by_text.items()]
    # Debian's notices point to these, which the machine that gets the static binary may lack.
    cited = re.findall(r"/usr/share/common-licenses/[\w.-]*\w", "".join(names_by_text))
    if kind == "static":
        sections += [section(path, Path(path).read_text()) for path in sorted(set(cited))]
    return "\n".join(sections)


def main() -> None:
    build, kind, *options = sys.argv[1:]
    packages = packages_in(Path(build).resolve(), kind)
    if options == ["--built-using"]:
        print(", ".join(sorted({f"{each.source} (= {each.source_version})"
                                for each in packages if each.linked_files})))
    else:
        print(notices(packages, kind), end="")


if __name__ == "__main__":
    main()
