"""The residual form under a loss whose Hessian in a row's scores is a diagonal less v v', as the softmax's is.

The coupling then passes through one number for each row, so an exact update costs little more than one without it.
"""

from proxframe.arrays import Table, Vector
from proxframe.engine.quadratic.residual_form import ColumnForm
from proxframe.fusion import kernel, share
from proxframe.maths import dot
from proxframe.matrix.vectors import add_scaled, fill, weighted_square


class CoupledForm(ColumnForm):
    """The intercepts are eliminated. `whitening` is a W for which W W' is the inverse of their Hessian."""

    spreads: Table  # outputs by rows: the diagonal from which v v' is taken
    couplings: Table  # likewise: v
    whitening: Table  # outputs by intercepts
    whitened: Table  # rows by intercepts: v'W
    means: Table  # coordinates by intercepts: the Hessian between them, times W
    # The parts of the state:
    moved: Table  # outputs by rows: X move
    shared: Vector  # for each row: v' moved
    pulled: Vector  # for each intercept: means' move

    @kernel(reorders=False)  # a vectorised gather is slower than this
    def slope(self, t: int) -> float:
        (values, places), output, total = self.columns.entries(self.rows[t]), self.outputs[t], 0.0
        spread, coupling, own, shared = self.spreads[output], self.couplings[output], self.moved[output], self.shared
        for k in range(values.size):
            i = self.columns.column(places, k)
            total += values[k] * (spread[i] * own[i] - coupling[i] * shared[i])
        return self.slopes[t] + self.gains[t] * total - dot(self.means[t], self.pulled)

    @kernel
    def shift(self, t: int, move: float) -> None:
        (values, places), output, weight = self.columns.entries(self.rows[t]), self.outputs[t], move * self.gains[t]
        coupling, own, shared = self.couplings[output], self.moved[output], self.shared
        for k in range(values.size):
            i = self.columns.column(places, k)
            own[i] += weight * values[k]
            shared[i] += weight * values[k] * coupling[i]
        add_scaled(self.pulled, move, self.means[t])

    @kernel
    def value(self, values: Vector, origin: Vector) -> float:
        """The model's change from `origin` to `values`, where the state stands."""
        total = self.linear_value(values, origin) - 0.5 * (
            dot(self.shared, self.shared) + dot(self.pulled, self.pulled)
        )
        for output in range(len(self.moved)):
            total += 0.5 * weighted_square(self.moved[output], self.spreads[output])
        return total

    @kernel(inline=True)
    def couples(self, t: int, u: int) -> bool:
        return True

    @kernel
    def measure(self, part: int) -> None:
        """Set a share of the means and of the diagonal, whenever the Hessian has changed."""
        start, stop = share(self.diagonal.size, part, self.parts)
        for t in range(start, stop):
            (values, places), output, gain = self.columns.entries(self.rows[t]), self.outputs[t], self.gains[t]
            spread, coupling, means = self.spreads[output], self.couplings[output], self.means[t]
            first = second = 0.0
            fill(means, 0.0)
            for k in range(values.size):
                i, value = self.columns.column(places, k), gain * values[k]
                first += value * spread[i]
                second += value * value * (spread[i] - coupling[i] * coupling[i])
                add_scaled(means, -value * coupling[i], self.whitened[i])
            add_scaled(means, first, self.whitening[output])
            self.diagonal[t] = second - dot(means, means)


class DenseCoupledForm(CoupledForm):
    slope = kernel(CoupledForm.slope.py_func)  # type: ignore[attr-defined]  # the same loop, free to vectorise
