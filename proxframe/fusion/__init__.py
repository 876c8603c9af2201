"""How Python objects become compiled loops. docs/architecture.md explains the design.

This is the only package that touches Numba's internals.
"""

from proxframe.fusion.cores import available_threads
from proxframe.fusion.kernel import Kernel, clock, compile_listeners, interleaved, kernel, portable
from proxframe.fusion.lazy import lazy
from proxframe.fusion.link import Link
from proxframe.fusion.record import Given, Record
from proxframe.fusion.team import Team, share
from proxframe.fusion.values import Frozen

__all__ = [
    "Frozen",
    "Given",
    "Kernel",
    "Link",
    "Record",
    "Team",
    "available_threads",
    "clock",
    "compile_listeners",
    "interleaved",
    "kernel",
    "lazy",
    "portable",
    "share",
]
