"""Data and queries after the LDBC Social Network Benchmark's Interactive workload."""
