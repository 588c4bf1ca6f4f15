"""Checks that each module under the given directory includes only the modules before it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

MODULES = ["base", "lang", "storage", "log", "table", "query", "graph", "api", "server", "cli"]
INCLUDE = re.compile(r'\s*#\s*include\s+"([^"/]*)')


def violations(root: Path) -> Iterator[str]:
    for path in sorted([*root.rglob("*.h"), *root.rglob("*.cpp")]):
        module = path.relative_to(root).parts[0]
        if module not in MODULES:
            yield f"{path}: not in a known module"
            continue
        allowed = MODULES[: MODULES.index(module) + 1]
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if (include := INCLUDE.match(line)) and include[1] not in allowed:
                yield f"{path}:{number}: {module} may not include {include[1]}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or 0)
