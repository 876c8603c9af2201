"""Requests that carry their own history, so that a worker's slots are only a cache.

A step names the steps that filled the slots it reads. A block that holds their results goes straight on; one that
does not (it was rebuilt after a failure, or lives on disk, or the step needed no reply and was never sent) replays
them first, and gets the same bits.
"""

import contextlib
import hashlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from proxframe.arrays import Vector
from proxframe.engine import objective as seam
from proxframe.engine.linear.model import LinearModel

SURVEYED = "surveyed"  # names the scores at the point of a fit's survey


@dataclass(frozen=True, eq=False)
class Step:
    """One `Objective.ask`."""

    serial: int
    action: int
    slot: int
    other: int
    weight: float
    x: Vector
    reads: dict[int, Step]  # the step that filled each slot
    leaves: dict[int, Hashable]  # names for what it puts in slots; equal names mean equal contents
    name: Hashable  # likewise for its reply
    raw: bool = False  # x multiplies the columns as they are stored, whatever the model's coordinates

    @property
    def point(self) -> Hashable:
        """The name of x, if the reply starts with f(x) and nothing else goes into it."""
        plain = self.x.size and self.action in (seam.VALUE, seam.GRADIENT) and not self.weight
        return self.leaves[self.slot] if plain else None

    def run(self, model: LinearModel, held: dict[int, Hashable], out: Vector = seam.NOTHING) -> None:
        """`held` names what the model's slots hold, and is kept up to date."""
        restore(model, held, self.reads)
        self._ask(model, held, out)

    def _ask(self, model: LinearModel, held: dict[int, Hashable], out: Vector) -> None:
        for slot in self.leaves:  # they hold nothing, if the request fails
            held.pop(slot, None)
        with _on_raw_columns(model) if self.raw else contextlib.nullcontext():
            model.objective.ask(self.action, self.slot, self.other, self.weight, self.x, out)
        held.update(self.leaves)


@contextlib.contextmanager
def _on_raw_columns(model: LinearModel) -> Iterator[None]:
    centre, gain = model.centre.copy(), model.gain.copy()
    model.set_coordinates(np.zeros(centre.size), np.ones(gain.size))
    try:
        yield
    finally:
        model.set_coordinates(centre, gain)


def restore(model: LinearModel, held: dict[int, Hashable], wanted: dict[int, Step]) -> None:
    """Make each slot hold what its step left there."""
    for slot, step in wanted.items():
        _copy_twin(model, held, slot, step.leaves[slot])
    # Replaying only what is missing may overwrite something else that is wanted. Replaying everything cannot.
    for trusted in (held, {}):
        if all(held.get(slot) == step.leaves[slot] for slot, step in wanted.items()):
            return
        for step in sorted(_missing(wanted, trusted), key=lambda step: step.serial):
            if any(held.get(slot) != source.leaves[slot] for slot, source in step.reads.items()):
                break
            if not (step.raw and _copy_twin(model, held, step.slot, SURVEYED)):
                step._ask(model, held, seam.NOTHING)


def _copy_twin(model: LinearModel, held: dict[int, Hashable], slot: int, content: Hashable) -> bool:
    """Fill the slot from another that has its content. Returns whether it has that now."""
    twin = next((other for other in held if held[other] == content), slot)
    if held.get(slot) != content and twin != slot:
        model.slots[slot], held[slot] = model.slots[twin], content
    return held.get(slot) == content


def _missing(wanted: dict[int, Step], held: dict[int, Hashable]) -> set[Step]:
    absent = {step for slot, step in wanted.items() if held.get(slot) != step.leaves[slot]}
    return absent.union(*(_missing(step.reads, held) for step in absent))


class Ledger:
    """The step that last filled each slot, as the client sees it."""

    def __init__(self, diagonal_hessian: bool) -> None:
        self.diagonal_hessian = diagonal_hessian
        self.sources: dict[int, Step] = {}
        self.serial = 0

    def copy(self) -> Ledger:
        twin = Ledger(self.diagonal_hessian)
        twin.sources, twin.serial = dict(self.sources), self.serial
        return twin

    def curvature(self) -> dict[int, Step]:
        """What a Hessian reads: the curvatures, and their point too unless they are all of it."""
        step = self.sources[seam.CURVATURES]
        return {seam.CURVATURES: step} | ({} if self.diagonal_hessian else {step.slot: self.sources[step.slot]})

    def place_surveyed(self, slot: int, x: Vector) -> None:
        """The survey's point, on the raw columns. A block that made the survey has its scores still."""
        self.serial += 1
        self.sources[slot] = Step(self.serial, seam.VALUE, slot, slot, 0.0, x, {}, {slot: SURVEYED}, SURVEYED, True)

    def record(self, action: int, slot: int, other: int, weight: float, x: Vector) -> Step:
        x, sources = x.copy(), self.sources
        self.serial += 2
        placed: Any = hashlib.sha256(x.data).digest() if x.size else None
        moves = action == seam.SLOPE or (action == seam.GRADIENT and weight != 0.0)
        leaves: dict[int, Hashable] = {}
        if action == seam.HESSIAN_PRODUCT:
            reads = self.curvature() | ({seam.DERIVATIVES: sources[seam.DERIVATIVES]} if weight else {})
        else:
            both = other != slot and (moves or action == seam.CONJUGATE)
            reads = {read: sources[read] for read in [slot] * (not placed) + [other] * both}
            if placed:
                # The point stands alone, so that histories do not chain from one iteration to the next.
                leaves[slot] = placed
                sources[slot] = Step(self.serial - 1, seam.VALUE, slot, slot, 0.0, x, {}, dict(leaves), placed)
        inputs = (*filter(None, [placed]), *(step.leaves[read] for read, step in reads.items()))
        name = (action, weight, inputs, moves and bool(placed))
        if action == seam.HESSIAN_PRODUCT:
            made = {seam.DIRECTION: name, seam.AHEAD: (name, "scores")}
        elif action == seam.CURVATURE:
            made = {seam.CURVATURES: (name, slot)}
        elif action in (seam.GRADIENT, seam.SLOPE):
            made = {seam.DERIVATIVES: name[:3]} | ({seam.AHEAD: (name[:3], "scores")} if moves else {})
        else:
            made = {}
        step = Step(self.serial, action, slot, other, weight, x, reads, leaves | made, name)
        sources.update(dict.fromkeys(made, step))
        return step
