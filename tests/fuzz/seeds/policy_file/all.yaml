version: 1
groups: { staff: [ann, bob] }
protected_branches: [main]
rules:
  - id: read-some
    allow:
      actors: { group: staff }
      actions: [read, export]
      branch_scope: unprotected
      types: [Doc, Cites]
      hide: [Doc.text]
  - id: own-branches
    allow:
      actors: { issuer_group: agents }
      actions: [read, change, branch_create]
      branches: ["agents/{actor}/*"]
  - id: by-name
    allow: { actors: { group: staff }, actions: [invoke_query], queries: [ready] }
