from dataclasses import dataclass

from numba import njit

from proxframe.contracts import ACCEPT, Positive, Search, Step, Vector


@dataclass(frozen=True)
class Template(Step):
    """Try `boldness` times the last length, and shorten it by the curvature seen until the quadratic bound holds."""

    name = "template"
    memory_size = 0  # numbers that the engine keeps for the rule, in `memory`

    boldness: Positive = 1.5

    # help(Search) lists what a rule is told. Some fields need a trait, such as needs_secant = True.
    @njit
    def propose(self, memory: Vector, search: Search) -> float:
        return search.first if search.iteration == 0 else self.boldness * search.last

    @njit
    def judge(self, memory: Vector, search: Search) -> float:
        """ACCEPT, GIVE_UP, or another length to try."""
        return ACCEPT if search.bound_holds() else search.shorter()
