"""For one order of the rows, the iterates are those of each update written out in NumPy."""

import numpy as np
import pytest
from scipy import sparse

import proxframe as pf
from proxframe.engine.methods import saga, sdca
from proxframe.engine.stochastic import epochs
from support import classification, regression

pytestmark = pytest.mark.filterwarnings("ignore::proxframe.errors.ConvergenceWarning")

ROWS, BATCH, INNER, EPOCHS, ALPHA, RIDGE, LENGTH = 60, 4, 9, 3, 0.02, 0.01, 0.1
X, Y = classification(ROWS, 6)


@pytest.fixture
def draws(monkeypatch):
    """Each epoch's rows, and their probabilities."""
    seen = []

    def record(owner):
        order = owner.order

        def recording(run, count):
            seen.append((order(run, count), run.conditioning.probabilities))
            if owner is saga.SagRun:
                del seen[-2]  # the pool that it drew from
            return seen[-1][0]

        monkeypatch.setattr(owner, "order", recording)

    record(epochs.Epochs)
    record(saga.SagRun)
    return seen


def fit(method, X=X, **keywords):
    """The intercept comes last."""
    settings = {"step": f"fixed:{LENGTH}", "mirror": "euclidean", "tol": 0, "max_iter": EPOCHS} | keywords
    result = pf.solve(X, Y, "logistic", f"l1:{ALPHA}", RIDGE, method=f"{method}batch={BATCH},inner={INNER}", **settings)
    return np.append(result.x, result.intercept), result


A, PENALISED = np.column_stack([X, np.ones(ROWS)]), np.append(np.ones(6), 0.0)


def slopes(x, A=A):
    return -Y / (1 + np.exp(Y * (A @ x))) / ROWS


def shrink(x, threshold):
    return np.sign(x) * np.maximum(np.abs(x) - threshold, 0)


def smooth_gradient(x):
    return A.T @ slopes(x) + RIDGE * PENALISED * x


def fista_weights():
    rho = 1.0
    while True:
        following = (1 + np.sqrt(1 + 4 * rho**2)) / 2
        yield ((rho - 1) / following,) * 2
        rho = following


def constant(beta, gamma):
    return lambda: iter([(beta, gamma)] * INNER)


def epoch(x, order, chances, length, weights, stored):
    """Of SVRG, or of SGD if `stored` is zero."""
    mean, anchor, ahead = A.T @ stored, x, x
    for rows, (beta, gamma) in zip(order.reshape(INNER, BATCH), weights(), strict=False):
        estimate = A[rows].T @ ((slopes(ahead) - stored)[rows] / (BATCH * chances[rows])) + mean
        new = shrink(anchor - length * (estimate + RIDGE * PENALISED * ahead), length * ALPHA * PENALISED)
        x, anchor, ahead = new, new + beta * (new - x), new + gamma * (new - x)
    return x


NITANDA = (1 - np.sqrt(0.5 * LENGTH)) / (1 + np.sqrt(0.5 * LENGTH))
MOMENTA = {
    "none": constant(0, 0),
    "nesterov": fista_weights,
    "nesterov:mu=0.5": constant(NITANDA, NITANDA),
    "heavy-ball:0.3": constant(0.3, 0),
}


@pytest.mark.parametrize("momentum", MOMENTA)
@pytest.mark.parametrize("method", ["svrg:", "svrg:sampling=uniform,", "sgd:"])
def test_svrg_and_sgd(method, momentum, draws):
    found, _ = fit(method, momentum=momentum)
    x = np.zeros(7)
    for order, chances in draws:
        x = epoch(x, order, chances, LENGTH, MOMENTA[momentum], slopes(x) * method.startswith("svrg"))
    assert len(draws) == EPOCHS
    assert (np.ptp(draws[0][1]) == 0) == ("uniform" in method)
    np.testing.assert_allclose(found, x, rtol=1e-11, atol=1e-14)


def polyak(x, before):
    value = np.logaddexp(0, -Y * (A @ x)).mean() + (PENALISED * (ALPHA * np.abs(x) + RIDGE * x**2 / 2)).sum()
    gradient, kink = smooth_gradient(x), ALPHA * PENALISED
    least = np.where(x == 0, shrink(gradient, kink), gradient + kink * np.sign(x))
    return (value - 0.5) / (least @ least)


def bb(x, before):
    return (x - before) @ (x - before) / ((x - before) @ (smooth_gradient(x) - smooth_gradient(before)))


@pytest.mark.parametrize(
    ("method", "step", "rule", "share"),
    [
        ("svrg:", "polyak:optimum=0.5", polyak, 2 / INNER),
        ("svrg:share=0.05,", "polyak:optimum=0.5", polyak, 0.05),
        ("svrg:", "bb:variant=long", bb, 1 / INNER),
    ],
)
def test_the_published_unguarded_rules(method, step, rule, share, draws):
    found, result = fit(method, momentum="nesterov", step=f"{step},guard=false,length={LENGTH}")
    x, lengths = np.zeros(7), [LENGTH]
    for order, chances in draws:
        x, before = epoch(x, order, chances, lengths[-1], fista_weights, slopes(x)), x
        lengths.append(share * rule(x, before))
    np.testing.assert_allclose(result.history["step"], lengths[:-1], rtol=1e-9)
    np.testing.assert_allclose(found, x, rtol=1e-9, atol=1e-13)


def test_a_gradient_restart_drops_the_momentum_within_an_epoch(draws):
    found, result = fit("svrg:", momentum="nesterov", restart="gradient", step="fixed:1", max_iter=10)
    x, restarted = np.zeros(7), []
    for order, chances in draws:
        stored, ahead, weights = slopes(x), x, fista_weights()
        restarted.append(False)
        for rows in order.reshape(INNER, BATCH):
            estimate = A[rows].T @ ((slopes(ahead) - stored)[rows] / (BATCH * chances[rows])) + A.T @ stored
            new = shrink(ahead - estimate - RIDGE * PENALISED * ahead, ALPHA * PENALISED)
            if (new - ahead) @ (new - x) < 0:
                weights, restarted[-1] = fista_weights(), True
            x, ahead = new, new + next(weights)[0] * (new - x)
    assert any(restarted)
    assert result.history["restarted"].tolist() == restarted
    np.testing.assert_allclose(found, x, rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize("sag", [False, True])
def test_saga_and_sag(sag, draws):
    found, _ = fit(f"saga:sag={sag},")
    x = np.zeros(7)
    stored = slopes(x)
    for order, chances in draws:
        for rows in order.reshape(INNER, BATCH):
            estimate = A[rows].T @ ((slopes(x) - stored)[rows] / (BATCH * chances[rows])) + A.T @ stored
            stored[rows] = slopes(x)[rows]
            estimate = A.T @ stored if sag else estimate
            x = shrink(x - LENGTH * (estimate + RIDGE * PENALISED * x), LENGTH * ALPHA * PENALISED)
    np.testing.assert_allclose(found, x, rtol=1e-11, atol=1e-14)


@pytest.mark.parametrize("method", ["svrg:", "saga:"])
def test_lazy_steps_take_the_missed_ones_as_one(method, draws):
    wide = sparse.random(ROWS, 200, 0.02, "csr", random_state=0) * 8
    found, _ = fit(method, wide)
    A, penalised = np.column_stack([wide.toarray(), np.ones(ROWS)]), np.arange(201) < 200
    x, pending, missed = np.zeros((3, 201))

    def catch_up(due):
        length = LENGTH * missed * penalised
        moved = shrink(x - LENGTH * pending, length * ALPHA) / (1 + length * RIDGE)
        x[due], pending[due], missed[due] = moved[due], 0, 0

    stored = slopes(x, A)
    for order, chances in draws:
        stored = stored if method == "saga:" else slopes(x, A)
        for rows in order.reshape(INNER, BATCH):
            catch_up(A[rows].any(axis=0))
            pending += A[rows].T @ ((slopes(x, A) - stored)[rows] / (BATCH * chances[rows])) + A.T @ stored
            missed += 1
            if method == "saga:":
                stored[rows] = slopes(x, A)[rows]
        catch_up(missed > 0)
    assert np.count_nonzero(x) > 10
    np.testing.assert_allclose(found, x, rtol=1e-10, atol=1e-14)


def test_sdca_on_ridge_regression(monkeypatch):
    orders, draw = [], sdca.draw
    monkeypatch.setattr(sdca, "draw", lambda *given: orders.append(draw(*given)) or orders[-1])
    X, y = regression()
    found = pf.solve(X, y, ridge=0.1, method="sdca:damping=false", intercept=False, tol=0, max_iter=EPOCHS)
    x, duals = np.zeros(5), np.zeros(40)
    for i in np.concatenate(orders):
        change = (y[i] - X[i] @ x - duals[i]) / (1 + X[i] @ X[i] / (0.1 * 40))
        duals[i] += change
        x += change * X[i] / (0.1 * 40)
    np.testing.assert_allclose(found.x, x, rtol=1e-7)


def test_a_batch_of_all_the_rows_is_a_gradient_step():
    shared = {"step": "fixed:0.3", "momentum": "none", "tol": 0, "max_iter": 5}
    exact = pf.solve(X, Y, "logistic", "l1:0.02", method="gradient", **shared)
    for method in ("sgd", "svrg", "saga"):
        found = pf.solve(X, Y, "logistic", "l1:0.02", method=f"{method}:batch=1000,inner=1", **shared)
        np.testing.assert_allclose(found.x, exact.x, rtol=1e-12)
