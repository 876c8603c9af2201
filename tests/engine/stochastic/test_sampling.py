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
    assert (np.abs(counts - count * chances) < 2).all()
    assert not counts[chances == 0].any()


def test_each_place_is_an_unbiased_draw():
    rng, chances = np.random.default_rng(0), np.array([0.05, 0.5, 0.0, 0.15, 0.3])
    orders = np.array([draw(chances, 3, rng) for _ in range(6000)])
    for place in orders.T:
        np.testing.assert_allclose(np.bincount(place, minlength=5) / 6000, chances, atol=0.025)


def test_equal_chances_give_a_shuffle():
    assert sorted(draw(np.full(1000, 1e-3), 1000, np.random.default_rng(0))) == list(range(1000))


def test_data_that_repeats_is_not_sampled_in_step_with_its_period():
    chosen = draw(np.full(10_000, 1e-4), 2000, np.random.default_rng(0))
    assert np.bincount(chosen % 10, minlength=10).min() > 150
