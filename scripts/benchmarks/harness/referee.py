"""Running one race."""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.harness.cases import CAP, OUR_CAPS, Contest, Skip, Solver
from benchmarks.harness.notebook import Page, watched
from benchmarks.harness.timing import BUDGET, LONG, CutOff, Dropped, best_time, loosest

OUT_OF_REACH = 4  # a peer this many times slower than the fastest, in the search for settings, is not timed again
TIGHT = 1e-10

_shared_notes: dict[str, dict[str, Any]] = {}


class _BetterOptimum(Exception):
    """A solver beat the optimum that earlier settings were chosen against."""


class Referee:
    def __init__(self, contest: Contest, page: Page) -> None:
        self.contest, self.page = contest, page
        self.notes, self.budget = page.setdefault("peers", {}), BUDGET * min(1, contest.cap / CAP)
        for name in [name for name, note in self.notes.items() if note.get("dropped", "").startswith("failed")]:
            del self.notes[name]  # the cause may have been mended since

    def tune_peers(self) -> None:
        """Find the optimum and each peer's setting, unless they are known."""
        self._consult_reference()
        while untuned := [peer for peer in self.contest.peers if peer.name not in self.notes]:
            with contextlib.suppress(_BetterOptimum):
                self._tune(untuned[0])
            self.page.save()

    def warm_ours(self) -> None:
        """Compile what proxframe needs."""
        ours = self.contest.ours
        for one in [ours] if isinstance(ours, Solver) else ours:
            one.fit(one.settings[0] if one.default is None else one.default)

    def run(self, alone: bool) -> dict[str, Any]:
        """With `alone`, the peers' times are those of an earlier run."""
        self._consult_reference()
        shared = _shared_notes.get(self.contest.shares_peers)
        self.notes.update(shared or {})
        while True:
            with contextlib.suppress(_BetterOptimum):
                if not (alone or shared):
                    self.tune_peers()
                ours = self._time_ours()
                if not (alone or shared):
                    self._time_peers()
                if self.contest.shares_peers:
                    _shared_notes[self.contest.shares_peers] = self.notes
                return ours | self._standings(alone)

    def _standings(self, alone: bool) -> dict[str, Any]:
        peers = {peer.name: self.notes[peer.name] for peer in self.contest.peers if peer.name in self.notes}
        return {"peers": peers, "saved": alone}

    def _tune(self, peer: Solver) -> None:
        cap = min(self.contest.cap, max(2 * OUT_OF_REACH * self._fastest_rough(), 0.05))
        try:
            with watched(self.page, peer.name, self.contest.cap) as rewind:

                def accurate(answer: Any) -> bool:
                    rewind()
                    return self._accurate(answer)

                self._optimum(peer)
                rewind()
                setting, seconds = loosest(peer, accurate, cap)
            self.notes[peer.name] = {"setting": setting, "rough": seconds}
        except CutOff as reason:
            self.notes[peer.name] = {"dropped": str(reason), "exceeds": reason.seconds}
        except (Dropped, Skip) as reason:
            self.notes[peer.name] = {"dropped": str(reason)}
        except _BetterOptimum:
            raise
        except Exception as error:  # reported beside the result, where a fault in our wrapper shows too
            self.notes[peer.name] = {"dropped": f"failed: {error!r:.80}"}

    def _fastest_rough(self) -> float:
        return min((self.notes.get(peer.name, {}).get("rough", math.inf) for peer in self.contest.peers), default=0)

    def _time_peers(self) -> None:
        reach = OUT_OF_REACH * self._fastest_rough() + 0.002
        for peer in self.contest.peers:
            note = self.notes[peer.name]
            note.pop("seconds", None)
            if "rough" in note and note["rough"] <= reach:
                with watched(self.page, peer.name, self.contest.cap):
                    if peer.timer:
                        note["seconds"] = peer.timer(note["setting"], note["rough"], self.budget)
                    else:
                        note["seconds"] = self._best_time(functools.partial(peer.fit, note["setting"]), note["rough"])

    def _best_time(self, work: Callable[[], Any], expected: float) -> float:
        return best_time(work, expected, self.budget)

    def _time_ours(self) -> dict[str, Any]:
        if isinstance(self.contest.ours, Solver):
            return self._time_one(self.contest.ours)
        results = {ours.name: self._time_one(ours) for ours in self.contest.ours}
        judged = self.contest.counts(results.values(), key=lambda result: result["seconds"])
        return judged | {"variants": {name: result["seconds"] for name, result in results.items()}}

    def _time_one(self, ours: Solver) -> dict[str, Any]:
        self._optimum(ours)
        try:
            setting, rough = loosest(ours, self._accurate, OUR_CAPS * self.contest.cap)
        except CutOff as reason:
            return {"setting": None, "seconds": reason.seconds, "cut_off": True}
        once = ours.elsewhere and len(ours.settings) == 1 and rough > LONG  # then that was a whole, timed run
        result = {"setting": setting, "seconds": rough if once else self._best_time(lambda: ours.fit(setting), rough)}
        if ours.default is not None:
            answers = []
            result["default_seconds"] = self._best_time(lambda: answers.append(ours.fit(ours.default)), rough)
            if not self._accurate(ours.probe(ours.default) if ours.probe else answers[-1]):
                raise Dropped("not accurate at its default setting")
        return result

    def _consult_reference(self) -> None:
        if self.contest.reference:
            self._take_optimum(self.contest.reference)

    def _optimum(self, solver: Solver) -> None:
        self._take_optimum(lambda: solver.answer(TIGHT if TIGHT in solver.settings else solver.settings[-1]))

    def _take_optimum(self, answer: Callable[[], Any]) -> None:
        """Unless one is known."""
        contest = self.contest
        if contest.objective and contest.optimum is None and "optimum" not in self.page:
            if not np.isfinite(value := np.asarray(contest.objective(answer()))).all():
                raise ArithmeticError("the objective is not finite at the answer that should give the optimum")
            self.page["optimum"] = value.tolist()
            self.page.save()

    def _accurate(self, answer: Any) -> bool:
        contest = self.contest
        if contest.objective is None:
            return True
        value = np.asarray(contest.objective(answer))
        optimum = np.asarray(self.page["optimum"] if contest.optimum is None else contest.optimum)
        allowed = contest.accuracy * np.abs(optimum)
        if contest.optimum is None and contest.convex and (value < optimum - 0.1 * allowed).any():
            self.page["optimum"] = np.fmin(value, optimum).tolist()
            self.notes.clear()
            raise _BetterOptimum
        return bool((value <= optimum + allowed).all())
