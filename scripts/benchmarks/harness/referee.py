"""Running one race."""

import contextlib
import math
from typing import Any

import numpy as np

from benchmarks.harness.cases import Contest, Skip, Solver
from benchmarks.harness.notebook import Page, watched
from benchmarks.harness.timing import LONG, Dropped, best_time, loosest

OUT_OF_REACH = 4  # a peer this many times slower than the fastest, in the search for settings, is not timed again
TIGHT = 1e-10

_shared_notes: dict[str, dict[str, Any]] = {}


class _BetterOptimum(Exception):
    """A solver beat the optimum that earlier settings were chosen against."""


class Referee:
    def __init__(self, contest: Contest, page: Page) -> None:
        self.contest, self.page = contest, page
        self.notes = page.setdefault("peers", {})

    def tune_peers(self) -> None:
        """Find the optimum and each peer's setting, unless they are known."""
        while untuned := [peer for peer in self.contest.peers if peer.name not in self.notes]:
            with contextlib.suppress(_BetterOptimum):
                self._tune(untuned[0])
            self.page.save()

    def run(self, alone: bool) -> dict[str, Any]:
        """With `alone`, the peers' times are those of an earlier run."""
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
            with watched(self.page, peer.name, 30 + 15 * self.contest.cap):
                self._optimum(peer)
                setting, seconds = loosest(peer, self._accurate, cap)
            self.notes[peer.name] = {"setting": setting, "rough": seconds}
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
                note["seconds"] = best_time(lambda peer=peer, note=note: peer.fit(note["setting"]), note["rough"])

    def _time_ours(self) -> dict[str, Any]:
        if isinstance(self.contest.ours, Solver):
            return self._time_one(self.contest.ours)
        results = {ours.name: self._time_one(ours) for ours in self.contest.ours}
        judged = self.contest.counts(results.values(), key=lambda result: result["seconds"])
        return judged | {"variants": {name: result["seconds"] for name, result in results.items()}}

    def _time_one(self, ours: Solver) -> dict[str, Any]:
        self._optimum(ours)
        setting, rough = loosest(ours, self._accurate, 5 * self.contest.cap)
        once = ours.elsewhere and len(ours.settings) == 1 and rough > LONG  # then that was a whole, timed run
        result = {"setting": setting, "seconds": rough if once else best_time(lambda: ours.fit(setting), rough)}
        if ours.default is not None:
            answers = []
            result["default_seconds"] = best_time(lambda: answers.append(ours.fit(ours.default)), rough)
            if not self._accurate(ours.probe(ours.default) if ours.probe else answers[-1]):
                raise Dropped("not accurate at its default setting")
        return result

    def _optimum(self, solver: Solver) -> None:
        """Take the optimum from `solver`, if none is known."""
        contest = self.contest
        if contest.objective and contest.optimum is None and "optimum" not in self.page:
            setting = TIGHT if TIGHT in solver.settings else solver.settings[-1]
            self.page["optimum"] = np.asarray(contest.objective(solver.answer(setting))).tolist()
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
