"""An exact solve on the few coordinates that keep a long minimisation from ending.

On sparse data, a handful of nearly equal columns often trade their coefficients in tiny steps, long after the others
have settled. Their own Gram matrix is tiny, however large the set is.
"""

import math

import numpy as np

from proxframe.arrays import Indices, Vector
from proxframe.engine.quadratic.cycle import CoordinateCycle
from proxframe.engine.quadratic.face import Face
from proxframe.engine.quadratic.gram_form import GramForm
from proxframe.engine.quadratic.minimiser import Minimiser
from proxframe.fusion import Link, Record, kernel
from proxframe.matrix.vectors import add_scaled

FEW = 64
_SHARE = 0.4  # of the last epoch's move, that they must have made
_UPDATES = 2 * FEW**2  # of the cycle, whose gain a solve should match
_ACCURACY, _ROUNDS = 1e-6, 4


class Dwelling(Record):
    whole: Minimiser
    own: Minimiser  # on the chosen coordinates
    chosen: Indices
    values: Vector
    slopes: Vector
    wait: int = 2  # rounds, until the next solve
    pause: int = 1  # the last wait, which doubles while solves do not pay

    @classmethod
    def on(cls, whole: Minimiser) -> Dwelling:
        """The `whole` has a CoordinateCycle, and a convex prox."""
        rows, bases, units, places, order, chosen = np.zeros((6, FEW), np.int64)
        rows[:] = order[:] = np.arange(FEW)
        state, first, values, origin, bends, landings, behind, state_behind, *more = np.zeros((10, FEW))
        form = GramForm(gram=np.empty((FEW, FEW)), size=FEW, rows=rows, bases=bases, state=state, slopes=first)
        cycle = CoordinateCycle(
            form=form,
            prox=whole.cycle.prox,
            ridge=whole.cycle.ridge,
            lead=0,
            units=units,
            values=values,
            origin=origin,
            bends=bends,
            order=order,
            landings=landings,
        )
        own = Minimiser(
            cycle=cycle,
            face=(face := Face.on(cycle)),
            solve_face=Link(face.solve_all),
            extrapolates=False,
            pauses=False,
            rough=False,
            rank=FEW,
            span=whole.span,
            typical=whole.typical,
            places=places,
            behind=behind,
            state_behind=state_behind,
            most_rounds=_ROUNDS,
        )
        return cls(whole=whole, own=own, chosen=chosen, values=more[0], slopes=more[1])

    def run(self) -> None:
        """Between two rounds with momentum."""
        cycle, own, self.wait = self.whole.cycle, self.own, self.wait - 1
        if self.wait > 0:
            return
        gains = cycle.bends * (cycle.values - self.whole.behind) ** 2
        gains[: cycle.lead] = -1.0
        self.chosen[:] = np.argpartition(gains, -FEW)[-FEW:]
        if gains[self.chosen].sum() > _SHARE * gains[cycle.lead :].sum():
            own.cycle.prox = cycle.prox
            self._read()
            own.refresh()
            before = own.cycle.penalty(self.values)
            own.minimise(self.values, self.slopes, _ACCURACY, self.whole.target, self.values)
            self._write()
            paid = before - own.cycle.objective() > _UPDATES / gains.size * self.whole.last_decrease
            self.wait = self.pause = 1 if paid else 2 * self.pause

    @kernel
    def _read(self) -> None:
        """A shift by one natural unit shows a column of the Hessian in the slopes."""
        cycle, own, chosen, slopes = self.whole.cycle, self.own, self.chosen, self.slopes
        for a in range(chosen.size):
            t = chosen[a]
            self.values[a], slopes[a] = cycle.values[t], cycle.form.slope(t)
            own.cycle.units[a], own.places[a] = cycle.units[t - cycle.lead], self.whole.places[t]
        gram = own.cycle.form.gram
        for a in range(chosen.size):
            unit = 1.0 / math.sqrt(cycle.bends[chosen[a]])
            cycle.form.shift(chosen[a], unit)
            for b in range(a + 1):
                gram[a, b] = gram[b, a] = (cycle.form.slope(chosen[b]) - slopes[b]) / unit
            cycle.form.shift(chosen[a], -unit)

    @kernel
    def _write(self) -> None:
        """The point one epoch back makes the same move, so that the momentum goes on as it was."""
        whole, chosen = self.whole, self.chosen
        cycle, state = whole.cycle, whole.cycle.form.state
        add_scaled(whole.state_behind, -1.0, state)
        for a in range(chosen.size):
            whole.behind[chosen[a]] += self.values[a] - cycle.values[chosen[a]]
            cycle.move(chosen[a], self.values[a])
        add_scaled(whole.state_behind, 1.0, state)
