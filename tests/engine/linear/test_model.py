"""What a linear model answers across the seam, against NumPy."""

import numpy as np
import pytest
from scipy import sparse, special

import proxframe as pf
from proxframe.data import check_sample
from proxframe.engine.linear import grams
from proxframe.engine.linear.across import goes_across
from proxframe.engine.linear.grams import RowWeights
from proxframe.engine.linear.model import LinearModel
from proxframe.engine.objective import DIRECTION, NOTHING
from proxframe.fusion import Team

STORAGES = [np.ascontiguousarray, np.asfortranarray, sparse.csr_array, sparse.csc_array]


class Reference:
    """The weighted logistic loss with an offset, on centred and scaled columns."""

    def __init__(self, shape):
        rng = self.rng = np.random.default_rng(0)
        self.X = rng.normal(size=shape) * (rng.random(shape) < 0.5)
        self.y, self.offset = rng.choice([-1.0, 1.0], shape[0]), rng.normal(size=shape[0])
        self.weights = rng.integers(0, 4, shape[0]) / 1.0
        self.centre, self.gain = rng.normal(size=shape[1]), rng.random(shape[1])
        self.A = np.column_stack([(self.X - self.centre) * self.gain, np.ones(shape[0])])

    def point(self):
        return self.rng.normal(size=self.A.shape[1]) / np.sqrt(self.A.shape[1])

    def at(self, x):
        margins, w = self.y * (self.A @ x + self.offset), self.weights / self.weights.sum()
        miss = special.expit(-margins)
        return w @ np.logaddexp(0, -margins), self.A.T @ (-w * self.y * miss), w * miss * (1 - miss)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("shape", [(5000, 37), (90, 1300)])
@pytest.mark.parametrize("threads", [1, 3])
def test_values_gradients_and_hessians(storage, shape, threads):
    reference, loss, team = Reference(shape), pf.plugin("logistic"), Team.of(threads)
    sample = check_sample(storage(reference.X), reference.y, loss, reference.weights, reference.offset)
    model = LinearModel(sample, loss, True, team)
    objective, (behind, x, direction), out = (
        model.objective,
        [reference.point() for _ in range(3)],
        np.empty(model.size),
    )
    with team.working():
        squares, means, _ = model.moments(np.zeros(model.size))
        np.testing.assert_allclose(means, np.average(reference.X, 0, reference.weights), atol=1e-13)
        np.testing.assert_allclose(squares, np.average(reference.X**2, 0, reference.weights), atol=1e-13)
        model.set_coordinates(reference.centre, reference.gain)

        assert objective.value(behind, 0) == pytest.approx(reference.at(behind)[0], rel=1e-12)
        value, gradient, _ = reference.at(x + 0.7 * (x - behind))
        assert objective.gradient_ahead(x, 1, 0, 0.7, out) == pytest.approx((reference.at(x)[0], value), rel=1e-12)
        np.testing.assert_allclose(out, gradient, atol=1e-12)

        value, gradient, _ = reference.at(behind + 0.3 * (x - behind))
        assert objective.along(0, 1, 0.3) == pytest.approx((value, gradient @ (x - behind)), rel=1e-10)

        _, gradient, bends = reference.at(x)
        objective.gradient(NOTHING, 1, out)
        np.testing.assert_allclose(out, gradient, atol=1e-12)
        objective.fix_curvature(1)
        expected = reference.A.T @ (bends * (reference.A @ direction))
        assert objective.hessian_product(direction, out) == pytest.approx(direction @ expected, rel=1e-11)
        np.testing.assert_allclose(out, expected, atol=1e-12)

        features = np.arange(3, 30, 2)
        model.gram(RowWeights(), 0, gram := np.empty((features.size + 1,) * 2), 0, features)
        part = reference.A[:, [-1, *features]]
        np.testing.assert_allclose(gram, part.T @ (bends[:, np.newaxis] * part), atol=1e-12)


@pytest.mark.parametrize("storage", [np.ascontiguousarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize(("shape", "outputs"), [((1003, 301), 4), ((2501, 23), 8), ((103, 9000), 19)])
@pytest.mark.parametrize("threads", [1, 3])
def test_passes_that_serve_several_outputs_at_once(storage, shape, outputs, threads):
    reference, loss, team = Reference(shape), pf.plugin("multitask"), Team.of(threads)
    rng, weights = reference.rng, reference.weights / reference.weights.sum()
    X = reference.X.astype(np.float32).astype(float)
    A = np.column_stack([(X - reference.centre) * reference.gain, np.ones(shape[0])])
    (y, offset), x = rng.normal(size=(2, shape[0], outputs)), rng.normal(size=(shape[1] + 1, outputs))
    model = LinearModel(check_sample(storage(X), y, loss, weights, offset), loss, True, team)
    assert goes_across(model.sample.matrix, outputs)
    with team.working():
        squares, means, _ = model.moments(np.zeros(model.size))
        np.testing.assert_allclose([squares, means], [weights @ X**2, weights @ X], atol=1e-13)
        np.testing.assert_allclose(model.squares_under(weights[::-1]), weights[::-1] @ X**2, atol=1e-13)
        model.set_coordinates(reference.centre, reference.gain)
        misses, out = A @ x + offset - y, np.full(model.size, np.nan)
        value = model.objective.gradient(x.ravel(), 0, out)
        assert value == pytest.approx((weights @ misses**2).sum() / 2, rel=1e-12)
        np.testing.assert_allclose(out.reshape(x.shape), (weights * A.T) @ misses, atol=1e-10)

        model.set_coordinates(np.zeros(shape[1]), np.ones(shape[1]))
        model.objective.multiply(x.ravel(), NOTHING, squared=True)
        np.testing.assert_allclose(model.slots[DIRECTION].T, X**2 @ x[:-1] + x[-1], atol=1e-10)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("features", [None, np.array([4, 0, 3, 1])])
def test_the_blocks_between_classes_make_the_multinomial_hessian(monkeypatch, storage, features):
    monkeypatch.setattr(grams, "_WORTH_NARROWING", 0)
    rng, loss = np.random.default_rng(0), pf.plugin("multinomial")
    X, x = rng.normal(size=(60, 5)), rng.normal(size=(5, 3))
    columns = X if features is None else X[:, features]
    wanted = np.arange(columns.shape[1]) % 4 == np.arange(3)[:, np.newaxis]
    model = LinearModel(check_sample(storage(X), np.arange(60) % 3, loss), loss, False, Team.of(1))
    model.objective.value(x.ravel(), 0)
    model.objective.fix_curvature(0)
    p, seen = special.softmax(X @ x, axis=1), set()
    for c, d, places, gram in model.coupled_grams(RowWeights(), features, wanted):
        np.testing.assert_array_equal(places, np.flatnonzero(wanted[c] | wanted[d]))
        bends = p[:, c] * ((c == d) - p[:, d]) / 60
        np.testing.assert_allclose(gram, (bends * columns[:, places].T) @ columns[:, places], atol=1e-12)
        seen.add((c, d))
    assert seen == {(c, d) for d in range(3) for c in range(d + 1)}
