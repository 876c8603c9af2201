"""The quadratic model of f held as a Gram matrix: a coordinate's update costs the size of the set, not of the data."""

from proxframe.arrays import Indices, Table, Vector
from proxframe.fusion import Given, Record, kernel
from proxframe.maths import dot
from proxframe.matrix.vectors import add_scaled


class GramForm(Record):
    """Coordinate t is row `rows[t]` of the matrix, and its slope is at `bases[t] + rows[t]` in `state`.

    Outputs that share one Gram matrix differ in their bases. Otherwise the bases are zero.
    """

    gram: Table
    size: Given[int]
    rows: Indices
    bases: Indices
    state: Vector  # the model's gradient
    slopes: Vector  # each coordinate's, at the start

    @kernel(inline=True)
    def slope(self, t: int) -> float:
        return self.state[self.bases[t] + self.rows[t]]

    @kernel(inline=True)
    def entry(self, t: int, u: int) -> float:
        """Between two coordinates that it `couples`."""
        return self.gram[self.rows[t], self.rows[u]]

    @kernel
    def begin(self, slopes: Vector) -> None:
        for t in range(slopes.size):
            self.slopes[t] = self.state[self.bases[t] + self.rows[t]] = slopes[t]

    @kernel(inline=True)
    def bend(self, t: int) -> float:
        return self.gram[self.rows[t], self.rows[t]]

    @kernel(inline=True)
    def couples(self, t: int, u: int) -> bool:
        return self.bases[t] == self.bases[u]

    @kernel
    def shift(self, t: int, move: float) -> None:
        base = self.bases[t]
        add_scaled(self.state[base : base + self.size], move, self.gram[self.rows[t]])

    @kernel
    def set_block(self, some: Indices, others: Indices, source: Table, places: Indices) -> None:
        """The entries between two lists of coordinates, from a symmetric matrix in which those have these `places`."""
        for _ in range(2):
            for t in some:
                row, given = self.gram[t], source[places[t]]
                for u in others:
                    row[u] = given[places[u]]
            some, others = others, some

    @kernel
    def value(self, values: Vector, origin: Vector) -> float:
        """The model's change from `origin` to `values`, where the state stands."""
        total = 0.0
        for t in range(values.size):
            total += (values[t] - origin[t]) * (self.slopes[t] + self.slope(t))
        return 0.5 * total


@kernel
def learn_secant(gram: Table, move: Vector, change: Vector, product: Vector) -> None:
    """The BFGS update that makes gram @ move = change."""
    size = move.size
    for a in range(size):
        product[a] = dot(move, gram[a])
    expected, seen = dot(move, product), dot(move, change)
    if expected > 0.0 and seen > 1e-6 * expected:
        for a in range(size):
            row, gained, lost = gram[a], change[a] / seen, product[a] / expected
            for b in range(size):
                row[b] += gained * change[b] - lost * product[b]
