version: 1
groups:
  workers: [ada, ken]
  planners: [grace]
rules:
  # Workers cannot read or change anything but through these queries, and only on main.
  - id: workers-work
    allow:
      actors: { group: workers }
      actions: [invoke_query]
      queries: [unfinished, claim_next, take_over, renew, complete]
  - id: planners-plan
    allow:
      actors: { group: planners }
      actions: [invoke_query]
      queries: [board, ready, add_task, add_blocker]
