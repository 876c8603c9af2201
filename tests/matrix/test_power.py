import numpy as np
import pytest

from proxframe.matrix.power import power_step, random_direction


@pytest.mark.parametrize("size", [1e-200, 1.0, 1e200])
def test_both_estimates_reach_the_largest_eigenvalue_in_the_metric(size):
    rng = np.random.default_rng(0)
    root, scales = rng.normal(size=(6, 6)), rng.uniform(0.1, 10, 6)
    matrix = root @ root.T
    largest = size * np.linalg.eigvalsh(matrix * np.sqrt(np.outer(scales, scales)))[-1]
    start = random_direction(scales, rng)
    early, late = (power_step(count, lambda v: size * (matrix @ v), start, scales) for count in (1, 300))
    assert early.bend < early.growth < largest
    np.testing.assert_allclose([late.bend, late.growth], largest, rtol=1e-10)


@pytest.mark.parametrize("value", [0.0, np.inf, np.nan])
def test_a_product_that_vanishes_or_overflows_gives_no_estimate(value):
    assert power_step(3, lambda v: np.full(2, value), np.ones(2), 1.0) is None
