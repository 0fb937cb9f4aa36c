#!/usr/bin/python3
"""usage: completions.py bash|zsh TRACELET

Prints the shell's completion of tracelet, made from what that binary's --help says.
"""

import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# What a value is, by its placeholder in --help, or by its option where that says more.
KINDS = {"FILE": "file", "--binary": "file", "DIR": "folder", "--cgroup": "folder", "PID": "pid",
         "--pid": "pid", "--comm": "process"}
ZSH_ACTIONS = {"file": "_files", "folder": "_files -/", "pid": "_pids",
               "process": "_process_names -a", "text": " "}


@dataclass
class Option:
    names: list[str]
    placeholder: str  # empty for a flag
    meaning: str

    def choices(self) -> list[str]:
        listed = re.search(r"(?:^| )([a-z]+(?:\|[a-z]+)+)(?: |$)",
                           f"{self.placeholder} {self.meaning}")
        return listed[1].split("|") if listed else []

    def kind(self) -> str:
        return KINDS.get(self.names[-1], KINDS.get(self.placeholder, "text"))


@dataclass
class Tool:
    name: str
    answers: str
    options: list[Option]
    takes_files: bool
    takes_command: bool


def help_of(*command: str) -> str:
    return subprocess.run([*command, "--help"], capture_output=True, text=True, check=True).stdout


def read_tool(binary: str, name: str, answers: str) -> Tool:
    text = help_of(binary, name)
    # The meaning starts at a fixed column: of this line, or of the next if the names reach it.
    rows = re.findall(r"^  (?:(-.*)\n {34}|(-.{30} ))(.*)", text, re.MULTILINE)
    options = []
    for long, short, meaning in rows:
        names, _, placeholder = (long or short).partition("Excludes:")[0].partition(" ")
        options.append(Option(names.split(","), placeholder.strip(), meaning))
    return Tool(name, answers, options, "[FILE...]" in text, "-- COMMAND" in text)


def read_tools(binary: str) -> list[Tool]:
    return [read_tool(binary, name, answers)
            for name, answers in re.findall(r"^  (\w+) +(.*)", help_of(binary), re.MULTILINE)]


def bash_table(name: str, entries: dict[str, str]) -> str:
    rows = "".join(f"  [{shlex.quote(key)}]={shlex.quote(value)}\n"
                   for key, value in entries.items())
    return f"declare -gA {name}=(\n{rows})\n"


def bash(tools: list[Tool]) -> str:
    options = {tool.name: " ".join(name for option in tool.options for name in option.names)
               for tool in tools}
    values = {f"{tool.name} {name}": " ".join(option.choices()) or f"<{option.kind()}>"
              for tool in tools for option in tool.options if option.placeholder
              for name in option.names}
    values |= {tool.name: "<file>" for tool in tools if tool.takes_files}
    return (Path(__file__).with_name("completion.sh").read_text() + "\n" +
            bash_table("_tracelet_options", options) + bash_table("_tracelet_values", values))


def zsh_specifications(tool: Tool) -> list[str]:
    specifications = ["*:file:_files"] if tool.takes_files else []
    if tool.takes_command:
        specifications.append("--[Run a command and trace it]")
    for option in tool.options:
        meaning = re.sub(r"[\[\]\\]", r"\\\g<0>", option.meaning)
        choices = " ".join(option.choices())
        action = f"({choices})" if choices else ZSH_ACTIONS[option.kind()]
        label = option.placeholder.replace(":", r"\:")
        for name in option.names:
            joiner = "=" if name.startswith("--") else "+"
            specifications.append(f"*{name}{joiner}[{meaning}]:{label}:{action}"
                                  if option.placeholder else f"{name}[{meaning}]")
    return specifications


def zsh(tools: list[Tool]) -> str:
    def quoted(words: list[str]) -> str:
        return "".join(f" \\\n    {shlex.quote(word)}" for word in words)

    cases = "".join(f"  {tool.name}) _arguments -s{quoted(zsh_specifications(tool))} ;;\n"
                    for tool in tools)
    return f"""\
#compdef tracelet
local -i dashes=${{words[(i)--]}}
if ((CURRENT == 2)); then
  local -a tools=({quoted([f"{tool.name}:{tool.answers}" for tool in tools])})
  _describe tool tools || compadd -- --help --version
  return
elif ((dashes < CURRENT)); then
  shift $dashes words
  ((CURRENT -= dashes))
  _normal
  return
fi
shift words
((CURRENT--))
case $words[1] in
{cases}esac
"""


if __name__ == "__main__":
    print({"bash": bash, "zsh": zsh}[sys.argv[1]](read_tools(sys.argv[2])), end="")
