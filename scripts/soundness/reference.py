"""A barrier method that shares nothing with proxframe.

Values and gradients are in extended precision, and Newton steps come from the SVD of a square root of the Hessian,
so a condition number of 1e10 is within reach. Every term takes a barrier weight mu, and is exact at mu = 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

WIDE = np.longdouble


class Local(NamedTuple):
    value: float
    gradient: NDArray
    root: NDArray  # root' root is the Hessian


Term = Callable[[NDArray, float], Local]


def _magnitude(t: NDArray, mu: float) -> tuple[NDArray, NDArray, NDArray]:
    """|t| behind the barrier of its epigraph, with its slope over t and its second derivative."""
    if mu == 0:
        return np.abs(t), 0 * t, 0 * t
    r = np.sqrt(mu * mu + t * t)
    return r - mu * np.log(mu + r), 1 / (mu + r), mu / (r * (mu + r))


def _pinball(t: NDArray, share: float, mu: float) -> tuple:
    value, ratio, bend = _magnitude(t, mu)
    return value / 2 + (share - 0.5) * t, ratio * t / 2 + share - 0.5, bend / 2


def _huber(z: NDArray, y: NDArray, mu: float) -> tuple:
    slope = np.clip(z - y, -1, 1)
    return slope * (z - y - slope / 2), slope, np.where(abs(slope) < 1, 1, min(1, mu + 1e-9) / (abs(z - y) + 1))


def _pseudo_huber(z: NDArray, y: NDArray, mu: float) -> tuple:
    r = np.sqrt(1 + (z - y) ** 2)
    return (z - y) ** 2 / (r + 1), (z - y) / r, r**-3


def _logistic(z: NDArray, y: NDArray, mu: float) -> tuple:
    value = np.logaddexp(0, -y * z)
    wrong = -np.expm1(-value)
    return value, -y * wrong, wrong * np.exp(-value)


def _squared_hinge(z: NDArray, y: NDArray, mu: float) -> tuple:
    shortfall = np.maximum(1 - y * z, 0)
    return shortfall**2, -2 * y * shortfall, np.where(shortfall > 0, 2, min(1, mu) / (1 + z * z))


def _hinge(z: NDArray, y: NDArray, mu: float) -> tuple:
    value, slope, bend = _pinball(1 - y * z, 1.0, mu)
    return value, -y * slope, bend


# Each gives the rows' values and their first and second derivatives.
LOSSES = {
    "squared": lambda z, y, mu: ((z - y) ** 2 / 2, z - y, np.ones_like(z)),
    "logistic": _logistic,
    "poisson": lambda z, y, mu: (np.exp(z) - y * z, np.exp(z) - y, np.exp(z)),
    "gamma": lambda z, y, mu: (z + y * np.exp(-z), 1 - y * np.exp(-z), y * np.exp(-z)),
    "huber": _huber,
    "pseudo-huber": _pseudo_huber,
    "squared-hinge": _squared_hinge,
    "hinge": _hinge,
    "quantile:0.3": lambda z, y, mu: _pinball(z - y, 0.7, mu),
}


def data_term(loss: str, design: NDArray, y: NDArray, weights: NDArray, offset: NDArray) -> Term:
    wide, shares = design.astype(WIDE), weights.astype(WIDE) / weights.sum(dtype=WIDE)

    def scalar(x: NDArray, mu: float) -> Local:
        values, slopes, bends = LOSSES[loss](wide @ x + offset, y, mu)
        return Local(shares @ values, shares * slopes @ wide, np.sqrt(shares * bends).astype(float)[:, None] * design)

    def multinomial(x: NDArray, mu: float) -> Local:
        z = wide @ x.reshape(design.shape[1], -1)
        z -= z.max(axis=1, keepdims=True)  # the classes may drift far off together, and a tiny loss would round away
        logs = z - np.logaddexp.reduce(z, axis=1, keepdims=True)
        chances, truth = np.exp(logs), np.eye(z.shape[1])[y]
        roots = np.sqrt(shares[:, None] * chances)[:, :, None] * (np.eye(z.shape[1]) - chances[:, None, :])
        root = np.einsum("ij,iab->iajb", design, roots.astype(float)).reshape(-1, x.size)
        return Local(-shares @ (logs * truth).sum(axis=1), (wide.T * shares @ (chances - truth)).ravel(), root)

    return multinomial if loss == "multinomial" else scalar


def squares(strengths: NDArray) -> Term:
    """sum_j strengths_j x_j^2 / 2"""
    root = np.diag(np.sqrt(strengths))
    return lambda x, mu: Local(strengths @ x**2 / 2, strengths * x, root)


def magnitudes(rows: NDArray) -> Term:
    """|rows x|_1"""

    def term(x: NDArray, mu: float) -> Local:
        values, ratios, bends = _magnitude(t := rows @ x, mu)
        return Local(values.sum(), ratios * t @ rows, np.sqrt(bends)[:, None] * rows)

    return term


def length(rows: NDArray) -> Term:
    """|rows x|_2"""

    def term(x: NDArray, mu: float) -> Local:
        size = np.sqrt((t := rows @ x) @ t)
        value, ratio, bend = _magnitude(size, mu)
        radial = np.outer(t, t @ rows) / (size**2 or 1)
        return Local(value, ratio * t @ rows, np.sqrt(ratio) * (rows - radial) + np.sqrt(bend) * radial)

    return term


def at_least(rows: NDArray, bounds: NDArray) -> Term:
    """rows x >= bounds, for rows that bring x to about 1. The linear part keeps x from drifting off."""

    def term(x: NDArray, mu: float) -> Local:
        room = rows @ x - bounds
        if mu == 0:
            return Local(0 if (room >= -1e-12 * abs(bounds)).all() else np.inf, 0 * x, rows)
        gradient = mu * (1e-3 - 1 / room) @ rows
        return Local(mu * (1e-3 * room - np.log(room)).sum(), gradient, (np.sqrt(mu) / room)[:, None] * rows)

    return term


def within_ball(rows: NDArray) -> Term:
    """|rows x|_2 <= 1"""

    def term(x: NDArray, mu: float) -> Local:
        room = 1 - (t := rows @ x) @ t
        if mu == 0:
            return Local(0 if room >= -1e-9 else np.inf, 0 * x, rows)
        root = np.vstack([np.sqrt(2 * mu / room) * rows, 2 * np.sqrt(mu) / room * t @ rows])
        return Local(-mu * np.log(room), 2 * mu / room * t @ rows, root)

    return term


@dataclass
class Sum:
    terms: list[Term]

    def __call__(self, x: NDArray) -> float:
        with np.errstate(all="ignore"):
            return sum(term(x.astype(WIDE), 0.0).value for term in self.terms)

    def minimise(self, inside: NDArray) -> NDArray:
        """From a point strictly inside the constraints."""
        x, start = inside.astype(WIDE), self(inside)
        mu = float(abs(start)) or 1.0
        with np.errstate(all="ignore"):
            for _ in range(16):
                x = self._centre(x, mu)
                if mu < 2e-11 * max(abs(self(x)), 1e-6 * (start - self(x))):
                    break
                mu /= 100
        return x

    def _centre(self, x: NDArray, mu: float) -> NDArray:
        here = [term(x, mu) for term in self.terms]
        for _ in range(60):
            value, gradient = sum(part.value for part in here), sum(part.gradient for part in here)
            root = np.vstack([part.root for part in here]).astype(float)
            sizes = np.linalg.norm(root, axis=0)
            sizes[sizes == 0] = 1
            _, singular, right = np.linalg.svd(root / sizes, full_matrices=False)
            kept = singular > 1e-13 * singular[0]
            move = -(right[kept] @ (gradient / sizes) / singular[kept] ** 2) @ right[kept] / sizes
            decrease = -gradient @ move
            if not decrease > 0.4 * mu:
                break
            for step in 0.25 ** np.arange(40):
                there = [term(x + step * move, mu) for term in self.terms]
                if sum(part.value for part in there) <= value - 0.1 * step * decrease:
                    x, here = x + step * move, there
                    break
            else:
                break
        return x
