"""Prints python/omnigraphdb/_operations.py, from the table of operations in a built module.

`./dev python` runs it, and a test fails while the file is out of date.
"""

import importlib.util
import json
import keyword
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

Field = dict[str, Any]

# Graph has methods of its own for these.
BY_HAND = {"query", "mutate", "invoke_query", "transaction", "load", "export", "stream"}
BY_HAND |= {"changes_follow", "changes_baseline", "blob_get", "blob_head"}
WRITE_OPTIONS = {"if_commit", "if_manifest_version", "if_table_versions", "idempotency_key"}
WRITE_OPTIONS |= {"on_conflict", "timeout", "message"}
# These serve only the command line, or Omnigraph's own clients.
LEFT_OUT = {"encoding", "set", "settings", "query_file", "schema_file", "data_file", "as_commit"}
LEFT_OUT |= {"listing"}
LEFT_OUT_OF = {
    "embed": {"input", "spec", "output", "seed", "select", "clean"},
    "repair": {"confirm", "force"},
    "branch_create": {"message"},
    "branch_delete": {"message"},
    "diff": {"source", "target"},
}
# Besides the required fields, these may be given by position.
POSITIONAL_OF = {
    "diff": {"from", "to"},
    "branch_diff": {"target"},
    "branch_merge": {"target"},
    "branch_merge_base": {"target"},
}

HEAD = '''"""A method for each operation. tools/generate_python_methods.py writes this file."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Unpack

from omnigraphdb._files import Content, Path
from omnigraphdb._operation_types import UNSET, Caller, Duration, Reply, WriteOptions
from omnigraphdb._operation_types import place, strings
from omnigraphdb._session import given, moment, seconds
from omnigraphdb._threads import awaitable


class Operations(Caller):
    """Each returns the reply that the command of the same name prints with `--json`."""
'''
# Paths on the caller's own machine, or places in a bucket.
PLACES = {("backup", "destination"), ("repair", "from")}


def argument_of(field: Field) -> str:
    name: str = field["name"]
    return name + "_" if keyword.iskeyword(name) else name


def type_of(operation: str, field: Field) -> str:
    if (operation, field["name"]) in PLACES:
        return "Path"
    if field["is_duration"]:
        return "Duration"
    if field["name"] == "at":
        return "datetime | str"
    if "enum" in field:
        return f"Literal{field['enum']}"
    if field["type"] == "array":
        of_objects = field["items"]["type"] == "object"
        return "Sequence[Mapping[str, Any]]" if of_objects else "str | Sequence[str]"
    simple = {"string": "str", "boolean": "bool", "integer": "int", "object": "Mapping[str, Any]"}
    return simple.get(str(field["type"]), "int | str")


def parameter_of(operation: str, field: Field) -> str:
    declared = f"{argument_of(field)}: {type_of(operation, field)}"
    if field["required"]:
        return declared
    if field["precondition"]:
        return f"{declared} = UNSET"
    return f"{declared} = False" if field["type"] == "boolean" else f"{declared} | None = None"


def value_of(operation: str, field: Field) -> str:
    wrappers = {"Duration": "seconds({})", "str | Sequence[str]": "strings({})"}
    wrappers |= {"Path": "place({})", "bool": "{} or None", "datetime | str": "moment({})"}
    return wrappers.get(type_of(operation, field), "{}").format(argument_of(field))


def docstring_of(operation: dict[str, Any], helps: dict[str, str]) -> str:
    def wrapped(text: str, first: int, later: int) -> str:
        return textwrap.fill(text, 100, initial_indent=" " * first, subsequent_indent=" " * later)

    parts = [operation["summary"] + "."]
    if operation["details"]:
        parts.append(wrapped(operation["details"], 8, 8))
    if helps:
        lines = [wrapped(f"{name}: {text}", 12, 16) for name, text in helps.items()]
        parts.append("\n".join(["        Args:", *lines]))
    text = "\n\n".join(parts).replace("\\", "\\\\")
    return f'        """{text}\n        """' if len(parts) > 1 else f'        """{text}"""'


def method_of(operation: dict[str, Any]) -> str:
    name = operation["name"]
    names = {field["name"] for field in operation["fields"]}
    commits = names >= WRITE_OPTIONS
    hidden = LEFT_OUT | LEFT_OUT_OF.get(name, set()) | (WRITE_OPTIONS if commits else set())
    fields = [field for field in operation["fields"] if field["name"] not in hidden]
    by_position = [field for field in fields if field["required"]]
    by_position += [field for field in fields if field["name"] in POSITIONAL_OF.get(name, ())]
    by_name = [field for field in fields if field not in by_position]

    first = [parameter_of(name, field) for field in by_position]
    rest = [parameter_of(name, field) for field in by_name]
    helps = {argument_of(field): field["description"] for field in by_position + by_name}
    for field in fields:
        if "default" in field:
            helps[argument_of(field)] += f" By default {field['default']}."
    plain = [field for field in fields if not field["precondition"]]
    values = [f"{argument_of(field)}={value_of(name, field)}" for field in plain]
    values += ['encoding="tagged"'] if "encoding" in names else []
    options = [f'"{field["name"]}": {field["name"]}' for field in fields if field not in plain]
    arguments = [repr(name), f"given({', '.join(values)})"]
    if options:
        arguments.append(f"{{{', '.join(options + ['**options'] * commits)}}}")
    elif commits:
        arguments.append("options")
    if operation["has_input"]:
        first.append("data: Content")
        helps["data"] = "Bytes, a path or an open file."
        arguments.append("data=data")
    if operation["writes"]:
        rest.append("actor: str | None = None")
        arguments.append("actor=actor")
    parameters = ["self", *first, *(["*", *rest] if rest else [])]
    parameters += ["**options: Unpack[WriteOptions]"] * commits
    return (
        f"\n    def {name}({', '.join(parameters)}) -> Reply:\n{docstring_of(operation, helps)}\n"
        f"        return self._call({', '.join(arguments)})\n"
    )


def main(package: Path) -> str:
    # The package itself cannot be imported without the file that this makes.
    spec = importlib.util.spec_from_file_location("_core", next(package.glob("_core.*.so")))
    assert spec and spec.loader
    core = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(core)
    table = json.loads(core.operations())
    operations = [operation for operation in table if operation["name"] not in BY_HAND]
    source = HEAD + "".join(map(method_of, operations)) + "\n\nclass AsyncOperations:\n"
    source += "".join(
        f"    {each['name']} = awaitable(Operations.{each['name']})\n" for each in operations
    )
    for tidy in (["check", "--fix-only", "--quiet"], ["format"]):
        command = [sys.executable, "-m", "ruff", *tidy, "--stdin-filename", __file__]
        source = subprocess.check_output(command, input=source, text=True)
    return source


if __name__ == "__main__":
    print(main(Path(sys.argv[1])), end="")
