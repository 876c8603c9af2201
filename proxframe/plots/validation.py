"""The figure of a cross-validation: the held-out score against alpha, and the refit's coefficients."""

from typing import Any

import numpy as np

from proxframe.plots import figure
from proxframe.plots.fit import draw_coefficients
from proxframe.plots.path import alpha_axis


def plot_validation(validation: Any, file: Any) -> None:
    order, result = np.argsort(validation.alphas), validation.result
    alphas, scores, errors = (v[order] for v in (validation.alphas, validation.scores, validation.standard_errors))
    title = f"{result.parts['loss']}, {result.prox.name}: refit at alpha {result.prox.alpha:.4g}"
    with figure(file, 2, title, height=4.8) as (left, right), np.errstate(all="ignore"):
        left.plot(alphas, scores, marker=".", markersize=4, label="mean over the folds")
        left.fill_between(alphas, scores - errors, scores + errors, alpha=0.25, label="one standard error")
        left.axvline(validation.best_alpha, color="C3", linewidth=1, label=f"best: {validation.best_alpha:.4g}")
        left.axvline(validation.alpha_1se, color="C2", linestyle="--", label=f"1-SE: {validation.alpha_1se:.4g}")
        left.set(title=f"Validation, {len(validation.fold_scores):,} folds", ylabel=f"held-out {validation.score_name}")
        left.legend()
        alpha_axis(left, alphas)
        draw_coefficients(right, result)
