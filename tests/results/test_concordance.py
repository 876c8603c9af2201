import numpy as np
import pytest

from proxframe.results.concordance import concordance


@pytest.mark.parametrize("seed", range(10))
def test_it_matches_a_count_over_all_pairs(seed):
    rng = np.random.default_rng(seed)
    scores, times = rng.integers(0, 3 + 20 * seed, (2, 60)).astype(float)
    events, weights = rng.random(60) < 0.6, rng.integers(0, 4, 60).astype(float)
    outlives = (times > times[:, None]) | ((times == times[:, None]) & ~events)
    known = outlives * np.outer(weights * events, weights)
    expected = (known * (1 + np.sign(scores[:, None] - scores)) / 2).sum() / known.sum()
    assert concordance(scores, np.array([times, events]), weights) == pytest.approx(expected)


def test_with_no_event_it_is_not_a_number():
    assert np.isnan(concordance(np.arange(3.0), np.array([[1.0, 2, 3], [0, 0, 0]]), np.ones(3)))
