"""A graph of which a policy hides a part. Every hidden value and id is marked."""

import base64
import json

from support.graph import edge, node
from support.mcp_client import McpClient

MARK = "s3cret"
SCHEMA = """
interface Paid { salary: String? }
node Person implements Paid {
  slug: String @key
  name: String @index
  age: I32?
  salary: String? @index
  diary: String?
  diary_vector: Vector(4)? @embed("diary")
  name_vector: Vector(4)? @embed("name")
  scan: Blob?
  photo: Blob?
  @range(age, 0..150)
  @index(age, salary)
}
node Note { slug: String @key  text: String  owner: String? }
node Badge { slug: String @key  room: String?  pin: String?  @unique(room, pin) }
node Contract { slug: String @key  title: String?  penalty: String }
node Account { iban: String @key  bank: String? }
node Vault { slug: String @key  combination: String }
edge Knows: Person -> Person { since: I32?  motive: String?  @key(@src, @dst) }
edge Wrote: Person -> Note
edge Blackmails: Person -> Person { leverage: String? }
edge Keeps: Person -> Vault
edge Mentions: Note -> Vault
"""
# Keeps is hidden with Vault, Account with its key, and diary_vector with its text.
SHOWN = """
      types: [Person, Note, Badge, Contract, Account, Knows, Wrote, Keeps]
      hide: [Person.salary, Person.diary, Person.scan, Knows.motive,
             Badge.pin, Contract.penalty, Account.iban]
"""
HIDDEN_TYPES = ["Vault", "Account", "Blackmails", "Keeps", "Mentions"]
HIDDEN_PROPERTIES = ["salary", "diary", "diary_vector", "scan", "motive", "pin", "penalty"]
MOCK_EMBEDDINGS = {"OMNIGRAPH_EMBED_PROVIDER": "mock"}


def blob(text):
    return "base64:" + base64.b64encode(text.encode()).decode()


ROWS = [
    node("Person", slug="ada", name="Ada", age=36, salary=f"{MARK}-1", diary=f"dear {MARK}",
         diary_vector=[1, 0, 0, 0], name_vector=[0, 1, 0, 0], scan=blob(MARK), photo=blob("face")),
    node("Person", slug="ken", name="Ken", age=36, salary=f"{MARK}-0"),
    node("Person", slug="eve", name="Eve"),
    node("Note", slug="open", text="a plain note"),
    node("Note", slug="tied", text="a note that mentions something"),
    node("Badge", slug="b1", room="lab", pin=MARK),
    node("Badge", slug="b2", room="hall", pin=MARK),
    node("Contract", slug="c1", penalty=MARK),
    node("Account", iban=f"{MARK}-iban"),
    node("Vault", slug=f"{MARK}-vault", combination=MARK),
    edge("Knows", "ada", "ken", since=1999, motive=MARK),
    edge("Wrote", "ada", "open"),
    edge("Blackmails", "ken", "eve", leverage=MARK),
    edge("Keeps", "ada", f"{MARK}-vault"),
    edge("Mentions", "tied", f"{MARK}-vault"),
]  # fmt: skip


def holds_mark(text):
    """As it is, in a Blob, or in a cursor."""
    spellings = [MARK, blob(MARK).removeprefix("base64:"), MARK.encode().hex()]
    return any(each in text for each in spellings)


def hidden_data(graph, branch="main"):
    """All that the branch has of what is hidden."""
    found = []
    for line in graph.export("--branch", branch):
        name = line.get("type") or line["edge"]
        if name not in HIDDEN_TYPES:
            values = {key: line["data"].get(key) for key in HIDDEN_PROPERTIES}
            line = {key: value for key, value in values.items() if value is not None}
        if line:
            found.append(json.dumps(line, sort_keys=True))
    return sorted(found)


def call_mcp(server, actor, method, **params):
    return McpClient(server, actor, "mcp").ask(method, **params)


def tool_names(server, actor):
    return set(McpClient(server, actor, "mcp").tools())
