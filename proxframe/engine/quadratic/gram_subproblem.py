"""Building, updating and reusing the Gram form of a working set's model."""

import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxframe.arrays import Indices, Table
from proxframe.engine.linear.grams import RowWeights
from proxframe.engine.problem import Problem
from proxframe.engine.quadratic.approximation import GramApproximation
from proxframe.engine.quadratic.costs import Costs
from proxframe.engine.quadratic.gram_form import GramForm
from proxframe.engine.quadratic.selection import WorkingSet
from proxframe.engine.quadratic.subproblem import CycledSubproblem
from proxframe.fusion import Link, lazy

_ACCURACY, _QUADRATIC_ACCURACY = 1e-3, 1e-6


class GramSubproblem(CycledSubproblem):
    """Under a quadratic loss the outputs share one Gram matrix. Otherwise it spans all the coordinates.

    With `costs`, it samples rows, makes secant updates and solves faces exactly, where they say that it pays.
    """

    _inherited = 0  # rows of the matrix, which its first build keeps

    def __init__(
        self, problem: Problem, chosen: WorkingSet, costs: Costs | None, last: GramSubproblem | None = None
    ) -> None:
        """It takes over the buffers of the `last` one, if they are large enough."""
        super().__init__(problem, chosen)
        count = size = self.places.size
        rows, bases = np.arange(count), np.zeros(count, np.int64)
        if self.outputs > 1 and self.quadratic:
            size, (rows, outputs) = chosen.n_features + self.model.intercept, self._rows_and_outputs()
            bases = outputs * size
        gram = last.form.gram if last and len(last.form.gram) >= size else np.empty((_room(size, last),) * 2)
        state = np.zeros(size * (self.outputs if self.quadratic else 1))
        self.form = GramForm(gram=gram, size=size, rows=rows, bases=bases, state=state, slopes=np.empty(count))
        self.rough = costs is not None and costs.rough
        self.costs, self.single = costs, self.outputs == 1 or self.quadratic
        self.measured = costs is not None and costs.measured
        self.compiled = costs is not None and costs.brief and self.single and not self.measured
        exact = costs is not None and costs.exact and problem.penalty.prox.convex
        self._make_minimiser(self.lead, exact, last.minimiser.face if last else None)
        if self.minimiser.face and self.outputs > 1 and self.quadratic:
            self.minimiser.go_by_outputs(outputs, self.outputs)
        loss = self.model.loss
        self.complete = self.measured or loss.diagonal_hessian or (loss.separable_rows and not self.model.sample.remote)

    @lazy
    def approximation(self) -> GramApproximation:
        costs = self.costs
        return GramApproximation(
            **(self._links() if self.compiled else self._python_calls()),
            gram=self.form.gram,
            secant=np.empty((3, self.places.size)),
            exact=self.quadratic,
            # Secants cannot follow the rows that cross a margin.
            steps_per_gram=costs.steps_per_gram if costs and not self.model.loss.has_margin else 0.0,
            # What the matrix leaves out of the Hessian, only secants can tell, so then they are kept for longer.
            extra_steps=10.0 if costs and not self.complete else 0.0,
            rows_sampled=costs.rows_sampled if costs else 0.0,
        )

    @property
    def current(self) -> bool:
        """Whether the matrix is of the set's present units, as it is not just after a trade."""
        return getattr(self.approximation, "age", 0) >= 0

    def _python_calls(self) -> dict[str, Any]:
        own = weakref.proxy(self)  # a cycle of references would keep the data alive after the fit
        return {
            "build": lambda floor, rows: own._fill(RowWeights(floor, rows, own.rough)),
            "refresh": self.minimiser.refresh,
            "propose": lambda *arguments: own.propose(*arguments),
            "penalty": self.cycle.penalty,
        }

    def _links(self) -> dict[str, Any]:
        assert self.costs
        weights = RowWeights(sample=self.costs.rows_sampled, rough=self.rough)
        job = self.model.gram_job(weights, 0, self.form.gram, self._inherited, self.chosen.features)
        return {
            "build": Link(job.build),
            "refresh": Link(self.minimiser.refresh),
            "propose": Link(self.minimiser.minimise),
            "penalty": Link(self.cycle.penalty),
        }

    def _rows_and_outputs(self) -> tuple[Indices, Indices]:
        """Each coordinate's row in its output's own Gram matrix, and that output."""
        rows = np.concatenate([np.zeros(self.lead, np.int64), self.chosen.positions + self.model.intercept])
        return rows, self._with_intercepts(self.chosen.output_of, 0)

    def accuracy(self, covered: bool) -> float:
        """The model of a quadratic loss is exact, so on a final set it is solved outright."""
        return _ACCURACY if not self.quadratic else 1e-12 if covered else _QUADRATIC_ACCURACY

    def _fill(self, weights: RowWeights) -> None:
        gram = self.form.gram
        if self.measured:
            problem, own = self.problem, gram[: self.form.size, : self.form.size]
            own[:] = self.hessian_products(np.eye(len(own), dtype=bool))
            np.fill_diagonal(own, own.diagonal() + weights.floor / problem.bend * problem.curvatures[self.places])
            return
        if self.single:
            first, self._inherited = self._inherited, 0
            if first < self.form.size:
                self.model.gram(weights, 0, gram, first, self.chosen.features)
            return
        gram[: self.form.size, : self.form.size] = 0.0
        rows, outputs = self._rows_and_outputs()
        own = [(outputs == output).nonzero()[0] for output in range(self.outputs)]
        spanned = np.zeros(self.chosen.n_features + (lead := int(self.model.intercept)), np.int64)
        for c, d, places, whole in self._blocks(weights):
            spanned[lead + places] = np.arange(lead, len(whole))
            self.form.set_block(own[c], own[d], whole, spanned[rows])

    def hessian_products(self, directions: NDArray) -> Table:
        """With each row, on the set. They include whatever couples the rows of the data."""
        products, (padded, product) = np.empty(directions.shape), np.zeros((2, self.part.size))
        objective, places = self.part.objective, self.part_places
        for direction, out in zip(directions, products, strict=True):
            padded[places] = direction
            objective.hessian_product(padded, product)
            out[:] = product[places]
        return products

    def _blocks(self, weights: RowWeights) -> Iterator[tuple[int, int, Indices, Table]]:
        """As `Grams.coupled_grams`."""
        chosen = self.chosen
        if self.complete and not self.model.loss.diagonal_hessian:
            wanted = np.zeros((self.outputs, chosen.n_features), bool)
            wanted[chosen.output_of, chosen.positions] = True
            yield from self.model.coupled_grams(weights, chosen.features, wanted)
            return
        gram = np.empty((chosen.n_features + self.model.intercept,) * 2)
        for output in range(self.outputs):
            self.model.gram(weights, output, gram, 0, self.chosen.features)
            yield output, output, np.arange(chosen.n_features), gram

    def inherit(self, last: GramSubproblem, kept: Indices | None) -> None:
        """Reuse the matrix of a quadratic loss. The set begins with these features of the last, or all of them."""
        form, old, first = self.form, last.form.gram, last.form.size
        if kept is not None:
            kept = np.concatenate([np.zeros(int(self.model.intercept), np.int64), kept + self.model.intercept])
            old, first = old.take(kept, 0).take(kept, 1), kept.size
        if form.gram is not old:
            form.gram[:first, :first] = old[:first, :first]
        self._inherited, self.minimiser.keeps_face = first, kept is None


def _room(size: int, last: GramSubproblem | None) -> int:
    """A matrix that is inherited will probably grow again."""
    return size + size // 2 if last and last.quadratic else size
