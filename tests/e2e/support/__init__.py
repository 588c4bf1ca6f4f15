"""What the end-to-end tests share."""

from support.graph import Graph, edge, node
from support.programs import ROOT, in_parallel, program, run, run_json, scale

__all__ = ["ROOT", "Graph", "edge", "in_parallel", "node", "program", "run", "run_json", "scale"]
