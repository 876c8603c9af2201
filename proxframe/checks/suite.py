"""What the checks of every kind share."""

from collections.abc import Callable, Iterator
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxframe.api.choose import choose_parts
from proxframe.api.solve import solve
from proxframe.arrays import Vector
from proxframe.contracts import Prox
from proxframe.errors import SpecError
from proxframe.registry import catalogue, plugin
from proxframe.registry.describe import contract_of
from proxframe.results.result import Result

SIZE = 9  # a square, so that it also suits a prox of a square matrix
ACCURACY = 2e-6  # a converged fit promises 1e-6, and the reference has an error of its own
RIDGE = 0.1  # gives every known problem a finite optimum
CONVERGES = "it converges on a known problem"


class Broken(Exception):
    """The plugin breaks its contract, and the message shows where."""


class Skip(Exception):
    """The check does not apply, and the message says why."""


class Check(NamedTuple):
    title: str
    run: Callable[[Any], None]
    varies: bool  # it is repeated with other parameters


def check(title: str, varies: bool = True) -> Callable[[Callable[[Any], None]], Check]:
    return lambda run: Check(title, run, varies)


def require(holds: Any, claim: str, /, **evidence: Any) -> None:
    if not holds:
        shown = [f"{name} = {_show(value)}" for name, value in evidence.items()]
        raise Broken(f"{claim}: {', '.join(shown)}" if shown else claim)


def _show(value: Any) -> str:
    if not isinstance(value, np.ndarray | float):
        return str(value)
    if np.size(value) == 1:
        return f"{np.ravel(value)[0]:.9g}"
    return "[" + ", ".join(f"{item:.4g}" for item in np.ravel(value)[:12]) + (", ...]" if np.size(value) > 12 else "]")


def close(first: Any, second: Any, tolerance: float = 1e-8) -> bool:
    """Relative to the larger of the two, or to 1. NaN is close to nothing."""
    size = max(1.0, np.abs(first).max(), np.abs(second).max())
    return bool(np.abs(np.subtract(first, second)).max() <= tolerance * size < np.inf)


def require_gradient(value: Callable[[Vector], float], x: Vector, gradient: Vector, claim: str, /, **more: Any) -> None:
    """Each entry must lie between the two one-sided differences, which also holds at a kink."""
    here = value(x)
    for j in range(x.size):
        move = np.zeros_like(x)
        move[j] = length = 1e-6 * (abs(x[j]) + 0.01)
        sides = (here - value(x - move)) / length, (value(x + move) - here) / length
        slack = 1e-6 * abs(gradient[j]) + 1e-14 * (1 + abs(here)) / length
        if np.isfinite(sides).all():
            place = {"entry": j} if x.size > 1 else {}
            agrees = min(sides) - slack <= gradient[j] <= max(sides) + slack
            require(agrees, claim, **more, **place, given=gradient[j], difference=sum(sides) / 2)


def prox_of(prox: Prox, x: Vector, step: float) -> Vector:
    prox.prox(out := x.copy(), step)
    return out


class Suite:
    """The checks on one plugin. Each gets a fresh suite, and so the same random numbers every time."""

    def __init__(self, subject: Any) -> None:
        self.plugin, self.rng = subject, np.random.default_rng(0)

    @classmethod
    def checks(cls) -> list[Check]:
        members = [member for base in reversed(cls.__mro__) for member in vars(base).values()]
        return [member for member in members if isinstance(member, Check)]

    @check("no trait or kernel is misspelt", varies=False)
    def names(self) -> None:
        cls = type(self.plugin)
        contract = contract_of(cls)
        unset = [name for name in dir(contract) if getattr(cls, name, None) is getattr(contract, name, None)]
        for name in set(dir(cls)) - set(dir(contract)) - set(self.plugin.parameters):
            # A name that the plugin's own kernels use is a helper, whatever it resembles.
            if (near := get_close_matches(name, unset, 1, 0.85)) and name[0] != "_" and name not in _used_names(cls):
                raise Broken(f"nothing uses {name!r}. Did you mean {near[0]!r}?")

    def points(self, size: int, count: int = 24) -> Iterator[Vector]:
        """Random points on several scales."""
        for index in range(count):
            yield self.rng.normal(size=size) * (1.0, 3.0, 0.1, 10.0)[index % 4]

    def solve_planted(self, prox: Any = None, near: Vector | None = None, **parts: Any) -> tuple[Result, float]:
        """The engine's result on a least-squares problem whose minimiser is prox(near, 1), and F there."""
        near = self.rng.uniform(1, 4, SIZE) * np.resize([1, 1, -1], SIZE) if near is None else near
        defaults = catalogue().defaults
        loss, prox = plugin(defaults["least-squares loss"], "loss"), defaults["prox"] if prox is None else prox
        chosen = choose_parts(loss, prox, RIDGE, "auto", mirror=parts.get("mirror"))
        g, rows = chosen.prox.bind((near.size, 1)), 10 * near.size + 20
        best, X, noise = prox_of(g, near, 1.0), self.rng.normal(size=(rows, near.size)), self.rng.normal(size=rows)
        # The residual whose gradient cancels that of the ridge and the subgradient near - best.
        residual = noise + X @ np.linalg.solve(X.T @ X, rows * (near - best + RIDGE * best) - X.T @ noise)
        y = X @ best + residual
        result = solve(X, y, loss, prox, RIDGE, intercept=False, max_iter=5000, **parts)

        def objective(x: NDArray) -> float:
            return 0.5 * np.mean((X @ x - y) ** 2) + 0.5 * RIDGE * x @ x + g.value(np.ascontiguousarray(x))

        reached = objective(result.x)
        require(close(result.objective, reached), "F is misreported", reported=result.objective, actual=reached)
        return result, objective(best)


def require_optimum(result: Result, optimum: float) -> None:
    require(result.converged, result.message, objective=result.objective)
    reached = result.objective <= optimum + ACCURACY * abs(optimum) + 1e-12
    require(reached, "it stopped above the optimum", objective=result.objective, optimum=optimum)


def bound_forms(subject: Any, usual: list[Any], of_size: Callable[[int], Any]) -> list[tuple[Any, Any]]:
    """(shape, bound plugin) for the `usual` shapes that it takes, or else for the one that its arrays ask for."""
    lengths = [length for array in _arrays(subject) for length in reversed(array.shape)]
    forms, refusals = [], []
    for searching, shapes in (False, [] if lengths else usual), (True, map(of_size, [*lengths, *range(1, 201)])):
        for shape in shapes:
            try:
                forms.append((shape, subject.bind(shape)))
            except SpecError as refusal:
                refusals.append(refusal)
            if searching and forms:
                break
        if forms:
            return forms
    raise Broken(f"bind refuses x of every size tried: {refusals[0]}")


def _arrays(value: Any) -> list[NDArray]:
    if isinstance(value, np.ndarray):
        return [value]
    inner = value if isinstance(value, tuple | list) else getattr(value, "parameters", {}).values()
    return [array for item in inner for array in _arrays(item)]


def _used_names(cls: type) -> set[str]:
    members = [getattr(cls, name, None) for name in dir(cls)]
    functions: list[Any] = [getattr(member, "py_func", getattr(member, "fget", member)) for member in members]
    return {name for function in functions if hasattr(function, "__code__") for name in function.__code__.co_names}
