"""The small graph that the server's tests use, and a check of replies against OpenAPI."""

import os
import re
from pathlib import Path

from jsonschema import Draft202012Validator

from support.graph import node
from support.programs import ROOT

SCHEMA = """
node Task { slug: String @key  owner: String  count: I64  note: String?  @range(count, 0..1000000) }
edge Blocks: Task -> Task
"""
LOOK_UP = """query look_up($slug: String) {
  match { $t: Task { slug: $slug } } return { $t.owner as owner, $t.count as count } }"""
CLAIM = """query claim($slug: String, $me: String) {
  update Task set { owner: $me } where slug = $slug if owner = "" returning { owner, count } }"""
RELEASE = """query release($slug: String, $me: String) {
  update Task set { owner: "" } where slug = $slug if owner = $me returning { owner, count } }"""
INCREMENT = """query increment($slug: String) {
  update Task set { count: count + 1 } where slug = $slug returning { owner, count } }"""


def task(slug, **data):
    return node("Task", **{"slug": slug, "owner": "", "count": 0, **data})


def call(source, **params):
    """The body of a request to /query or /mutate."""
    return {"query": source, "params": params}


def shared_file(name):
    """A file of the reference material beside the repository; None where there is none."""
    path = Path(os.environ.get("OMNIGRAPH_SHARED", ROOT.parent / "shared")) / name
    return path if path.exists() else None


def find_route(document, method, path):
    """The template and the description of the route that serves a path; None if none does."""
    for template in sorted(document["paths"], key=lambda each: each.count("{")):
        described = document["paths"][template].get(method.lower())
        if described and re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), path.split("?")[0]):
            return template, described
    return None


def check_reply(document, described, response):
    """Fails unless the route lists the status, and the body has the listed type and shape."""
    assert str(response.status) in described["responses"], response.text
    content = described["responses"][str(response.status)]["content"]
    media_type = response.headers.get_content_type()
    schema = {**content[media_type].get("schema", {}), "components": document["components"]}
    for value in response.lines[-1:] if media_type.endswith("ndjson") else [response.json]:
        Draft202012Validator(schema).validate(value)
