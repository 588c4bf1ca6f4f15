"""What the query benchmarks share: seeded data, the engines, and the comparison of the two."""
