import numpy as np
import pytest

from proxframe.engine.stochastic.sampling import draw


@pytest.mark.parametrize("seed", range(20))
def test_each_row_comes_its_share_of_times(seed):
    rng = np.random.default_rng(seed)
    chances = rng.exponential(size=30) ** 3 * (rng.random(30) < 0.7)
    chances[[0, -1]] = 0
    chances /= chances.sum()
    count = rng.integers(1, 200)
    counts = np.bincount(draw(chances, count, rng), minlength=30)
    assert counts.sum() == count
    assert (np.abs(counts - count * chances) < 1).all()
    assert not counts[chances == 0].any()


def test_each_place_is_an_unbiased_draw():
    rng, chances = np.random.default_rng(0), np.array([0.05, 0.5, 0.0, 0.15, 0.3])
    orders = np.array([draw(chances, 3, rng) for _ in range(6000)])
    for place in orders.T:
        np.testing.assert_allclose(np.bincount(place, minlength=5) / 6000, chances, atol=0.025)
