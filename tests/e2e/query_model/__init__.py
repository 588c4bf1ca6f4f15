"""A naive graph, and random GQ for it. Each generated piece of text comes with a function that
computes its meaning by brute force, straight from the manual's definitions."""
