"""The benchmarks: `harness` measures, `suites` say what, `peers` wrap the other solvers."""

from benchmarks.harness.cases import TOLERANCES, Contest, Figure, Race, Skip, Solver
from benchmarks.harness.timing import best_time

__all__ = ["TOLERANCES", "Contest", "Figure", "Race", "Skip", "Solver", "best_time"]
