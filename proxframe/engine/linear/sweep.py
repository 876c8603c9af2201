"""One pass over the rows: product, loss and transposed product, a cache-sized block at a time."""

from numpy.typing import NDArray

from proxframe.arrays import Indices, Table, Vector
from proxframe.contracts import Labels, Loss
from proxframe.engine import objective as seam
from proxframe.engine.objective import Request
from proxframe.fusion import Link, Record, kernel
from proxframe.maths import dot
from proxframe.matrix.vectors import add_scaled, copy, extrapolate, fill, sum_of

# Stages, which add up. The first three go over blocks of rows; the others are for storage that must go by columns.
MULTIPLY, APPLY, TRANSPOSE, MULTIPLY_COLUMNS, TRANSPOSE_COLUMNS = 1, 2, 4, 8, 16
MOMENTS = 2  # the last rows of `Sweep.sums`


class RowActions(Record):
    """The part of a request that depends on the loss, and on nothing else that would need compiling anew."""

    loss: Loss
    labels: Labels
    request: Request
    slots: NDArray  # slots by outputs by rows
    offset: Table  # empty if there is none
    curved_at: int = 0

    @kernel
    def apply(self, start: int, stop: int, totals: Vector) -> None:
        """Add this block's share of the request's two answers to `totals`."""
        request, loss, labels, slots = self.request, self.loss, self.labels, self.slots
        action, weight, z = request.action, request.weight, slots[request.slot]
        derivatives, ahead = slots[seam.DERIVATIVES], slots[seam.AHEAD]
        if action == seam.VALUE or (action == seam.GRADIENT and weight != 0.0 and request.placed):
            totals[0] += loss.block_value(labels, z, start, stop)
        if action == seam.GRADIENT or action == seam.SLOPE:
            moved, other = weight != 0.0 or action == seam.SLOPE, slots[request.other]
            for c in range(z.shape[0] if moved else 0):
                gamma = weight if action == seam.GRADIENT else -weight
                extrapolate(z[c, start:stop], other[c, start:stop], gamma, ahead[c, start:stop])
            value = loss.block_gradient(labels, ahead if moved else z, derivatives, start, stop)
            totals[0] += 0.0 if moved and request.placed else value
            totals[1] += value if action == seam.GRADIENT else _slope(derivatives, z, other, start, stop)
        elif action == seam.CURVATURE:
            self.curved_at = request.slot
            totals[0] += self._fix_curvature(start, stop)
        elif action == seam.HESSIAN_PRODUCT:
            totals[0] += self._multiply_by_hessian(start, stop)
        elif action == seam.CONJUGATE:
            totals[0] += self.conjugate(start, stop)
            for c in range(self.offset.shape[0]):
                totals[0] -= weight * dot(z[c, start:stop], self.offset[c, start:stop])

    @kernel(inline=True)
    def conjugate(self, start: int, stop: int) -> float:
        return self.loss.block_conjugate(self.labels, self.slots[self.request.slot], self.request.weight, start, stop)

    @kernel
    def _fix_curvature(self, start: int, stop: int) -> float:
        curvatures, constant = self.slots[seam.CURVATURES], self.request.weight
        if constant == 0.0:
            self.loss.block_curvature(self.labels, self.slots[self.curved_at], curvatures, start, stop)
        total, weights = 0.0, self.labels.weights[start:stop]
        for c in range(curvatures.shape[0]):
            bends = curvatures[c, start:stop]
            for i in range(bends.size):
                if constant != 0.0:
                    bends[i] = constant * weights[i]
                total += bends[i]
        return total / curvatures.shape[0]

    @kernel
    def _multiply_by_hessian(self, start: int, stop: int) -> float:
        slots = self.slots
        direction, before = slots[seam.DIRECTION], slots[seam.AHEAD]
        for c in range(direction.shape[0]):
            copy(direction[c, start:stop], before[c, start:stop])
        self.loss.block_hessian_product(
            self.labels, slots[self.curved_at], slots[seam.CURVATURES], direction, start, stop
        )
        total = 0.0
        for c in range(direction.shape[0]):
            total += dot(direction[c, start:stop], before[c, start:stop])
            if self.request.weight != 0.0:
                add_scaled(direction[c, start:stop], 1.0, slots[seam.DERIVATIVES, c, start:stop])
        return total


@kernel
def _slope(derivatives: Table, origin: Table, target: Table, start: int, stop: int) -> float:
    total = 0.0
    for c in range(derivatives.shape[0]):
        u, a, b = derivatives[c, start:stop], origin[c, start:stop], target[c, start:stop]
        for i in range(u.size):
            total += u[i] * (b[i] - a[i])
    return total


class Sweep(Record):
    """Each thread's share of a pass. It reaches the matrix and the loss through links, so it compiles once."""

    dots: Link
    combine: Link
    apply: Link
    request: Request
    by_rows: bool  # how the matrix is stored
    row_bounds: Indices  # of each part
    column_bounds: Indices  # empty unless the matrix must go by columns
    block_rows: int
    block_columns: int
    turned: int  # features of x that stay in cache while each output in turn strides through them
    slots: NDArray
    offset: Table
    weights: Vector
    coefficients: Table  # outputs by features
    bias: Vector
    products: NDArray  # parts by outputs by rows: the shares of X x, going by columns
    sums: NDArray  # parts by outputs by features: the shares of X'u, and then of the moments
    totals: Table  # for each part, the two answers and then each output's sum of u
    moments: int = 0  # how many of each column's weighted mean square and mean to take as well
    stages: int = 0
    source: int = 0  # the slot that holds u
    forward: bool = False  # whether X x, and X'u, are needed
    backward: bool = False
    returning: bool = False  # X'u by columns goes to and fro, to start on those that are still in cache

    @kernel
    def run(self, part: int) -> None:
        stages = self.stages
        if stages >= MULTIPLY_COLUMNS:
            self._run_columns(part)
            return
        width, transposing = (
            self.coefficients.shape[1],
            (stages & TRANSPOSE > 0) & self.backward & (self.column_bounds.size == 0),
        )
        if transposing:
            self.clear(part, 0, width)
        last, size = self.row_bounds[part + 1], self.block_rows
        for start in range(self.row_bounds[part], last, size):
            stop = start + size if start + size < last else last
            if stages & MULTIPLY:
                self._multiply(part, start, stop)
            if stages & APPLY:
                self.apply(start, stop, self.totals[part])
            for c in range(self.bias.size if stages & TRANSPOSE else 0):
                self.totals[part, 2 + c] += sum_of(self.slots[self.source, c, start:stop])
            if transposing:
                self._transpose(part, 0, width, start, stop)

    def first_sums(self) -> Vector:
        """X'u on the raw columns for the first output, and then some padding."""
        return self.sums[0, 0]

    @kernel
    def _multiply(self, part: int, start: int, stop: int) -> None:
        for c in range(self.bias.size):
            z = self.slots[self.request.slot, c, start:stop]
            fill(z, self.bias[c])
            if self.offset.size and self.request.action <= seam.GRADIENT:
                add_scaled(z, 1.0, self.offset[c, start:stop])
        if self.forward:
            self.add_products(part, start, stop)

    @kernel
    def add_products(self, part: int, start: int, stop: int) -> None:
        """Add X x to the scores of these rows."""
        for c in range(self.bias.size):
            z = self.slots[self.request.slot, c]
            if self.column_bounds.size:
                for share in range(self.products.shape[0]):
                    add_scaled(z[start:stop], 1.0, self.products[share, c, start:stop])
            elif self.by_rows:
                self.dots(start, stop, 0, self.coefficients.shape[1], self.coefficients[c], z, self.squares())
            else:
                self.combine(0, self.coefficients.shape[1], start, stop, self.coefficients[c], z, self.squares())

    @kernel
    def _transpose(self, part: int, first: int, last: int, start: int, stop: int) -> None:
        """Add to `sums` the share of rows `start` to `stop`, in columns `first` to `last`."""
        self.add_sums(part, first, last, start, stop)
        for moment in range(self.moments):
            self._add_sum(self.weights, moment == 0, self.sums[part, moment - MOMENTS], (first, last, start, stop))

    @kernel
    def add_sums(self, part: int, first: int, last: int, start: int, stop: int) -> None:
        """Those of X'u, for each output."""
        for c in range(self.bias.size):
            self._add_sum(self.slots[self.source, c], self.squares(), self.sums[part, c], (first, last, start, stop))

    @kernel
    def _add_sum(self, u: Vector, squared: bool, out: Vector, block: tuple[int, int, int, int]) -> None:
        first, last, start, stop = block
        if self.by_rows:
            self.combine(start, stop, first, last, u, out, squared)
        else:
            self.dots(first, last, start, stop, u, out, squared)

    @kernel
    def clear(self, part: int, first: int, last: int) -> None:
        for c in range(self.sums.shape[1] - MOMENTS + self.moments):
            fill(self.sums[part, c, first:last], 0.0)

    @kernel
    def _run_columns(self, part: int) -> None:
        first, last, height = self.column_bounds[part], self.column_bounds[part + 1], self.slots.shape[2]
        if self.stages == MULTIPLY_COLUMNS:
            for c in range(self.bias.size):
                fill(self.products[part, c], 0.0)
                self.combine(first, last, 0, height, self.coefficients[c], self.products[part, c], self.squares())
            return
        self.clear(0, first, last)
        size = self.block_columns
        for onward in range(first, last, size):
            j = first + (last - 1 - onward) // size * size if self.returning else onward
            self._transpose(0, j, j + size if j + size < last else last, 0, height)

    @kernel(inline=True)
    def squares(self) -> bool:
        return self.request.action == seam.COLUMN_SUMS and self.request.weight != 0.0
