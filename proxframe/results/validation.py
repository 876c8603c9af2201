"""What `cross_validate` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from proxframe import text
from proxframe.arrays import Table, Vector
from proxframe.results.path import SHOWN, evenly, some_rows
from proxframe.results.result import Result

SCORINGS = {
    "loss": "mean loss",
    "error": "share misclassified",
    "mse": "mean squared error",
    "mae": "mean absolute error",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Validation:
    """Held-out scores for each alpha, of which lower is better, and the fit to all rows at the chosen one."""

    alphas: Vector
    scores: Vector  # the mean over the folds, each counted by the weight of its test rows
    standard_errors: Vector
    fold_scores: Table  # folds by alphas
    n_active: Vector  # features in use, averaged over the folds
    best_alpha: float
    alpha_1se: float  # the largest whose score is within one standard error of the best
    result: Result
    scoring: str
    message: str  # "converged", or what went wrong
    seconds: float  # without compiling

    @property
    def converged(self) -> bool:
        """Whether every fit ran and has converged."""
        return self.message == "converged"

    @property
    def score_name(self) -> str:
        return SCORINGS[self.scoring]

    @property
    def remark(self) -> str | None:
        """Advice, if the scores were still falling at an end of the grid."""
        if self.alphas.size > 1 and self.best_alpha == self.alphas.min() > 0:
            return "the best alpha is the smallest that was tried; a smaller one may be better"
        if self.alphas.size > 1 and self.best_alpha == self.alphas.max() and self.n_active[self.alphas.argmax()] >= 1:
            return "the best alpha is the largest that was tried, and the folds' fits there are not empty; try larger"
        return None

    def table(self) -> dict[str, Any]:
        """A row for each alpha, as named columns."""
        return {
            "alpha": self.alphas,
            "score": self.scores,
            "standard_error": self.standard_errors,
            "active": self.n_active,
        }

    def as_dict(self) -> dict[str, Any]:
        names = "converged message seconds scoring best_alpha alpha_1se alphas scores standard_errors fold_scores"
        fields = {name: getattr(self, name) for name in [*names.split(), "n_active"]}
        return fields | {"result": self.result.as_dict()}

    def summary(self, shown: int = SHOWN, largest: int = 10, more: list[tuple[str, str]] | None = None) -> str:
        """The choice, `shown` points of the curve, and the refit with any `more` facts and `largest` coefficients."""
        best, sparse = (int((self.alphas == alpha).argmax()) for alpha in (self.best_alpha, self.alpha_1se))
        facts = [
            ("folds", f"{len(self.fold_scores):,}, scored by the held-out {self.score_name}"),
            ("status", self.message),
            ("time", text.duration(self.seconds)),
            ("best alpha", self._choice(best)),
            ("1-SE alpha", self._choice(sparse)),
            *([("note", self.remark)] if self.remark else []),
        ]
        places = sorted({*evenly(self.alphas.size, shown), best, sparse})
        marks = np.full(self.alphas.size, "", object)
        marks[sparse], marks[best] = "1-SE", "best"
        curve = some_rows(self.table() | {"": marks}, places)
        return "\n\n".join([text.table(facts), curve, "Refit on all rows:\n" + self.result.summary(largest, more)])

    def _choice(self, place: int) -> str:
        return f"{self.alphas[place]:.6g} (score {self.scores[place]:.6g} +/- {self.standard_errors[place]:.2g})"

    def __repr__(self) -> str:
        return self.summary()

    def plot(self, file: Any) -> None:
        """Draw the validation curve and the refit's coefficients, to a .png, .svg or .pdf file."""
        from proxframe.plots.validation import plot_validation

        plot_validation(self, file)
