"""Checks that sources compile by themselves, since a unity build hides a missing include.

Compiling every source alone takes minutes. So only the suspects are compiled: those that use a name
which one of our headers defines, and include no header that does. The `debug` preset does them all.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

INCLUDE = re.compile(r'^#include "([^"]*)"', re.MULTILINE)
NOT_CODE = re.compile(r'//.*|"(?:\\.|[^"\\\n])*"')
# Code is formatted, so what starts in the first column is at namespace scope.
DEFINITION = re.compile(
    r"^(?:(?:class|struct|enum class) (\w+)(?: final)? [:{]"
    r"|#define (\w+)"
    r"|\w[^=(\n]*? (\w+)(?:\(| =))",
    re.MULTILINE,
)
# A use of such a name, as of `Kind`, most likely means the class's own.
NESTED_TYPE = re.compile(
    r"^ +(?:class|struct|enum class|using) (\w+)(?: final)? [:{=]", re.MULTILINE
)
FORWARD_DECLARATION = re.compile(r"(?:class|struct) (\w+);")
# Functions that are called but are not members, types, constants and macros.
USE = re.compile(r"(?<![\w.>])(?:[a-z_]\w*(?=\()|k?[A-Z]\w*)")


@cache
def code_of(path: Path) -> str:
    return NOT_CODE.sub("", path.read_text())


@cache
def defined_in(path: Path) -> frozenset[str]:
    return frozenset("".join(groups) for groups in DEFINITION.findall(code_of(path)))


@cache
def named_in(path: Path) -> frozenset[str]:
    return defined_in(path).union(NESTED_TYPE.findall(code_of(path)))


@cache
def seen_from(path: Path, root: Path) -> frozenset[Path]:
    """The file, and every header of ours that it includes at any depth."""
    included = [seen_from(root / name, root) for name in INCLUDE.findall(path.read_text())]
    return frozenset([path]).union(*included)


def used_in(path: Path) -> set[str]:
    code = code_of(path)
    return set(USE.findall(code)).difference(FORWARD_DECLARATION.findall(code))


def suspects(root: Path) -> list[Path]:
    files = sorted([*root.rglob("*.h"), *root.rglob("*.cpp")])
    # A file can lean only on what its module's one translation unit has seen.
    seen_in_module: dict[str, set[Path]] = defaultdict(set)
    for path in files:
        seen_in_module[path.relative_to(root).parts[0]] |= seen_from(path, root)
    names_in_module = {
        module: frozenset[str]().union(*map(defined_in, seen))
        for module, seen in seen_in_module.items()
    }
    return [
        path
        for path in files
        if (used_in(path) & names_in_module[path.relative_to(root).parts[0]]).difference(
            *map(named_in, seen_from(path, root))
        )
    ]


def errors_in(path: Path, flags: list[str]) -> str:
    command = [*flags, "-w", "-fsyntax-only", "-x", "c++", str(path)]
    return subprocess.run(command, capture_output=True, text=True, check=False).stderr


def main(root: Path, compile_commands: Path) -> str:
    compiler, *flags = shlex.split(json.loads(compile_commands.read_text())[0]["command"])
    kept = [compiler, *(flag for flag in flags if flag.startswith(("-D", "-I", "-std=")))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return "".join(pool.map(lambda path: errors_in(path, kept), suspects(root)))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])) or 0)
