"""The process in which the peers of an older Python run. It answers `hosted`, one pickled request at a time."""

import copy
import os
import pickle
import signal
import sys
import warnings
from typing import Any

from benchmarks import Solver, best_time
from benchmarks.harness.cases import CAP, WATCHED_CAPS
from benchmarks.harness.timing import wait_for_quiet
from benchmarks.peers import load


class Host:
    def pose(self, *subject: Any) -> None:
        """The arguments of each library's `solvers`."""
        # Unpickled arrays lie in the message's bytes, without the alignment and large pages that NumPy asks for.
        self.subject, self.solvers = copy.deepcopy(subject), dict[str, Solver]()

    def enter(self, library: str) -> list[tuple[str, Any, bool]]:
        """Each solver's name and settings, and whether it has a probe."""
        own = {solver.name: solver for solver in load(library).solvers(*self.subject)}
        self.solvers |= own
        return [(name, solver.settings, solver.probe is not None) for name, solver in own.items()]

    def fit(self, name: str, setting: Any) -> Any:
        return self.solvers[name].fit(setting)

    def probe(self, name: str, setting: Any) -> Any:
        return self.solvers[name].answer(setting)

    def time(self, name: str, setting: Any, expected: float, budget: float) -> float:
        seconds = best_time(lambda: self.fit(name, setting), expected, budget)
        wait_for_quiet()  # or its threads would spin against the next solver's
        return seconds


def serve() -> None:
    host, replies = Host(), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a peer prints must not pass for a reply
    warnings.simplefilter("ignore")
    while sys.stdin.buffer.peek(1):
        action, *arguments = pickle.load(sys.stdin.buffer)
        signal.setitimer(signal.ITIMER_PROF, WATCHED_CAPS * CAP)  # nothing gentler stops compiled code
        try:
            reply = getattr(host, action)(*arguments), None
        except Exception as error:
            reply = None, repr(error)
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    serve()
