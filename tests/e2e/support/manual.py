"""A page of the manual as the shell script that a reader would type.

Blocks marked `sh` are run. A block whose first line is a comment with a file's name is added to
that file. "The examples start from [...](page.md#section)" puts that section's script first.
A block marked `text` shows lines that the script prints, with … for what differs between runs.
"""

import re
import shlex


def blocks(text):
    """The language and the text of each block of code."""
    return re.findall(r"^```(\w*)\n(.*?)^```$", text, re.M | re.S)


def shown_output(page):
    shown = (code for language, code in blocks(page.read_text()) if language == "text")
    return [line for code in shown for line in code.splitlines()]


def sections(page):
    """The text under each heading, by the heading's anchor."""
    found, anchor, is_code = {"": ""}, "", False
    for line in page.read_text().splitlines(keepends=True):
        is_code ^= line.startswith("```")
        if line.startswith("#") and not is_code:
            anchor = re.sub(r"[^\w -]", "", line).strip().lower().replace(" ", "-")
        found[anchor] = found.get(anchor, "") + line
    return found


def script_of(page, section=None):
    text = sections(page)[section] if section else page.read_text()
    start = re.search(r"The\s+examples\s+start\s+from\s+\[.*?\]\((.*?)#(.*?)\)", text)
    script = script_of(page.parent / start[1], start[2]) if start else ""
    for language, code in blocks(text):
        if language == "sh":
            script += code
        elif named := re.match(r"(?://|#) (\w+\.\w+)\n", code):
            script += f"printf %s {shlex.quote(code)} >> {named[1]}\n"
    return script
