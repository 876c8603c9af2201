"""One pass for the logistic loss and its gradient, against NumPy and SciPy."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import Contest, Race, Solver, generated
from benchmarks.datasets import race_data

_WORK = 50_000_000  # entries read in one timed call, so that the threads' start is shared as it is in a fit


def _contest(X: Any, order: str, only_product: bool = False) -> Contest:
    from proxframe.api.choose import choose_parts
    from proxframe.data import check_sample
    from proxframe.engine.linear.model import team_for
    from proxframe.engine.prepare import prepare
    from proxframe.registry import plugin

    X = X.asformat(order) if sparse.issparse(X) else np.asarray(X, order=order)
    rng, passes = np.random.default_rng(0), max(1, _WORK // X.size)
    x, y = 0.1 * rng.normal(size=X.shape[1]), rng.choice([-1.0, 1.0], size=X.shape[0])
    parts = choose_parts(plugin("logistic", "loss"), "none", 0.0, "gradient")
    sample = check_sample(X, y, parts.loss)
    team, gradient = team_for(sample, None), np.empty_like(x)
    with team.working():
        problem = prepare(sample, parts, False, False, team)

    def fused(_: None) -> None:
        with team.working():
            for _ in range(passes):
                problem.objective.gradient(x, 0, gradient)

    def plain() -> tuple[float, np.ndarray]:
        margins = y * (X @ x)
        small = np.exp(-np.abs(margins))
        value = (np.log1p(small) - np.minimum(margins, 0)).mean()
        return value, X.T @ (np.where(margins > 0, small, 1.0) / (1 + small) * y) / -len(y)

    def repeated(name: str, work: Callable[[], Any]) -> Solver:
        return Solver(f"{name} x {passes}", lambda _: [work() for _ in range(passes)], [None])

    fused(None)
    np.testing.assert_allclose(gradient, plain()[1], rtol=1e-8, atol=1e-12)
    peer = repeated("one BLAS product", lambda: X @ x) if only_product else repeated("NumPy", plain)
    return Contest(Solver("proxframe", fused, [None]), [peer])


def cases(seed: int) -> Iterator[Race]:
    def dense(rows: int, features: int, order: str) -> np.ndarray:
        rng = np.random.default_rng(seed)
        return rng.random((rows, features)) if order == "C" else rng.random((features, rows)).T

    for order in "CF":
        for shape in ((50_000, 22), (20_000, 100)):
            name = f"dense {shape[0]:,} x {shape[1]} {order}"
            yield Race(name, lambda shape=shape, order=order: _contest(dense(*shape, order), order), 2)
        name = f"dense 200,000 x 500 {order}, beyond cache"
        yield Race(name, lambda order=order: _contest(dense(200_000, 500, order), order, True), 1 / 1.3)
    for order in ("csr", "csc"):
        for data in ("a9a", "reuters"):
            yield Race(f"{data} {order}", lambda data=data, order=order: _contest(race_data(data)[0], order), 2)
        yield Race(
            f"text 60,000 x 100,000 {order}",
            lambda order=order: _contest(generated.text(np.random.default_rng(seed), 60_000, 100_000), order),
            2,
        )
