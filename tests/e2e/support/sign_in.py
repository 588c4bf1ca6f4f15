"""What the tests of signing in share."""

POLICY = """version: 1
groups: { known: [static, "principal:p1"] }
rules:
  - { id: work, allow: { actors: { issuer_group: agents }, actions: [read, change] } }
  - { id: look, allow: { actors: { issuer_group: people }, actions: [read] } }
  - { id: known, allow: { actors: { group: known }, actions: [read] } }
"""
SIGN = 'query sign() { update Task set { owner: actor() } where slug = "a" returning { owner } }'
TAKE = 'query take() { update Task set { owner: actor() } where note = "new" returning { owner } }'


def bearer(token):
    return {"Authorization": f"Bearer {token}"}
