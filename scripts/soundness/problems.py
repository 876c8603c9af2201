"""A small, awkward problem for each seed, posed both to proxframe and to the reference."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from proxframe.registry import plugin
from soundness import reference
from soundness.reference import Sum, Term
from soundness.strangers import BareLasso, PseudoHuber

LOSSES = ("squared", "squared", "logistic", "logistic", "multinomial", *reference.LOSSES)
SEPARABLE = ("none", "none", "l1", "l1", "l2", "elastic-net", "weighted-l1", "non-negative", "box")
PROXES = (*SEPARABLE, "group-lasso", "total-variation", "l2-ball", "bare-lasso")
_SHAPES = ((60, 3), (40, 8), (80, 14), (20, 18), (10, 24))


@dataclass
class Problem:
    description: str
    loss: str
    prox: str
    keywords: dict[str, Any]  # of `solve`
    objective: Sum  # of the coefficients and then the intercepts
    inside: NDArray  # a point strictly inside the constraints
    null_value: float  # at zero coefficients, with the best intercept

    def optimum(self) -> float:
        return self.objective(self.objective.minimise(self.inside))


def _matrix(rng: np.random.Generator, is_sparse: bool, condition: float) -> tuple[NDArray, NDArray]:
    """Columns of about unit size, and scores for a target that may lean on their weakest directions."""
    rows, columns = _SHAPES[rng.integers(len(_SHAPES))]
    X = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < (0.35 if is_sparse else 1))
    scores = X @ (rng.normal(size=columns) * (rng.random(columns) < 0.5))
    if is_sparse or rng.random() < 0.5:
        X[:, 1] = X[:, 0] * (1 + 2 * rng.normal(size=rows) / condition)
    else:
        left, singular, right = np.linalg.svd(X, full_matrices=False)
        X = left * np.geomspace(1, 1 / condition, singular.size) @ right
        X /= X.std(axis=0)
    return X, scores / (scores.std() or 1)


def _target(rng: np.random.Generator, loss: str, scores: NDArray) -> NDArray:
    rows = scores.size
    if loss == "multinomial":
        return np.append([0, 1, 2], (np.outer(scores, [1, 0, -1]) + rng.gumbel(size=(rows, 3))).argmax(axis=1)[3:])
    if loss in ("logistic", "hinge", "squared-hinge"):
        return np.append([-1, 1], np.sign(scores + rng.choice([0, 2]) + rng.logistic(size=rows))[2:])
    if loss == "poisson":
        return np.append(1.0, rng.poisson(np.exp(0.5 * scores + rng.uniform(-1, 5)))[1:])
    if loss == "gamma":
        return rng.gamma(4.0, np.exp(0.5 * scores + rng.uniform(-5, 5)))
    size = 10 ** rng.uniform(-6, 6) if loss in ("squared", "quantile:0.3") else 10 ** rng.uniform(-1, 1.5)
    return size * (scores + 10 ** rng.uniform(-3, 0) * rng.standard_t(4, rows) + rng.choice([0, 10]))


def _penalty(
    rng: np.random.Generator, name: str, alpha: float, pick: NDArray, units: NDArray
) -> tuple[Any, list[Term]]:
    """`pick` takes the coefficients out of the whole vector, and `units` holds a natural size for each."""
    features, outputs = units.shape
    bend, diagonal, natural = alpha / np.median(units), pick.sum(axis=0), pick / units.reshape(-1, 1)
    lasso = reference.magnitudes(alpha * pick)
    match name:
        case "l1" | "bare-lasso":
            return BareLasso(alpha) if name == "bare-lasso" else f"l1:{alpha!r}", [lasso]
        case "l2":
            return f"l2:{float(bend)!r}", [reference.squares(bend * diagonal)]
        case "elastic-net":
            terms = [reference.magnitudes(alpha / 2 * pick), reference.squares(alpha / 2 * diagonal)]
            return f"elastic-net:{alpha!r}", terms
        case "weighted-l1":
            weights = 10 ** rng.uniform(-1, 1, features) * (rng.random(features) < 0.75)
            rows = alpha * np.repeat(weights, outputs)[:, None] * pick
            return plugin("l1", "prox").replace(alpha=alpha, weights=weights), [reference.magnitudes(rows)]
        case "non-negative":
            return name, [reference.at_least(natural, np.zeros(len(pick)))]
        case "box":
            width = 10 ** rng.uniform(-2, 6)
            box = plugin(name, "prox").replace(lower=-width * units[:, 0], upper=width * units[:, 0])
            return box, [reference.at_least(np.vstack([natural, -natural]) / width, np.full(2 * len(pick), -1))]
        case "group-lasso":
            groups = np.split(alpha * pick, np.arange(3 * outputs, len(pick), 3 * outputs))
            return f"group-lasso:alpha={alpha!r},groups=3", [reference.length(group) for group in groups]
        case "total-variation":
            return f"{name}:{alpha!r}", [reference.magnitudes(alpha * (pick[outputs:] - pick[:-outputs]))]
        case "l2-ball":
            radius = float(np.median(units) * 10 ** rng.uniform(-2, 6))
            return f"{name}:{radius!r}", [reference.within_ball(pick / radius)]
    return name, []


def draw(seed: int, losses: tuple[str, ...] = LOSSES, proxes: tuple[str, ...] = PROXES) -> Problem:
    rng = np.random.default_rng(seed)
    loss, prox, is_sparse = str(rng.choice(losses)), str(rng.choice(proxes)), rng.random() < 0.3
    condition, spread = 10 ** rng.choice([0.5, 1, 2, 4, 6, 8, 10]), rng.choice([0, 0, 1, 5])
    X, scores = _matrix(rng, is_sparse, condition)
    (rows, features), y, outputs = X.shape, _target(rng, loss, scores), 3 if loss == "multinomial" else 1
    intercept, sizes = rng.random() < 0.6, 10 ** rng.uniform(-spread, spread, features)
    if not is_sparse and condition <= 1e6 and rng.random() < 0.3:
        X += 10 ** rng.uniform(0, 3) * rng.normal(size=features)
    X *= sizes
    weights = np.ones(rows)
    if weighted := rng.random() < 0.4:
        weights[3:] = 10 ** rng.uniform(-2, 2, rows - 3) * (rng.random(rows - 3) < 0.9)
    offset = 0.3 * rng.normal(size=rows) * (outputs == 1 and rng.random() < 0.15)
    level = y.std() if loss in ("squared", "quantile:0.3", "huber", "pseudo-huber") else 1.0
    offset *= level

    kept = weights > 0
    design = np.column_stack([X, np.ones((rows, int(intercept)))])
    data = reference.data_term(loss, design[kept], y[kept], weights[kept], offset[kept])
    null = np.zeros(design.shape[1] * outputs)
    if intercept:
        constant = reference.data_term(loss, design[kept, -1:], y[kept], weights[kept], offset[kept])
        null[-outputs:] = Sum([constant]).minimise(np.zeros(outputs))
    share = 10 ** rng.choice([rng.uniform(-3, 0), rng.uniform(-3, 0), rng.uniform(-14, -3), rng.uniform(-1, 6)])
    alpha = float(share * np.abs(data(null, 1e-3 * level).gradient[: features * outputs]).max())
    pick, units = np.eye(features * outputs, null.size), np.outer(level / sizes, np.ones(outputs))
    spec, terms = _penalty(rng, prox, alpha, pick, units)
    ridge = float(10 ** rng.uniform(-10, 0) * np.median(sizes) ** 2) if rng.random() < 0.15 else 0.0
    terms += [reference.squares(ridge * pick.sum(axis=0))] if ridge else []

    stored = (sparse.csr_array, sparse.csc_array) if is_sparse else (np.ascontiguousarray, np.asfortranarray)
    keywords = {
        "X": stored[rng.integers(2)](X),
        "y": y,
        "loss": PseudoHuber() if loss == "pseudo-huber" else loss,
        "prox": spec,
        "ridge": ridge,
        "intercept": intercept,
        "sample_weight": weights if weighted else None,
        "offset": offset if offset.any() else None,
        "tol": rng.choice([1e-6, 1e-6, 1e-6, 1e-3]),
    }
    description = (
        f"{loss} + {prox} at {share:.0e} of its largest alpha, {rows} x {features} {'sparse' if is_sparse else 'dense'}"
        f", condition {condition:.0e}, scales 1e+-{spread}, {intercept=}, {weighted=}, {ridge=:.0e}"
    )
    inside = null + (1e-4 * units.ravel() @ pick if prox == "non-negative" else 0)
    return Problem(description, loss, prox, keywords, Sum([data, *terms]), inside, Sum([data])(null))
