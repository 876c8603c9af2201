import numpy as np

import proxframe as pf
from proxframe.estimators.repeats import merge_repeats


def test_only_rows_that_agree_in_x_and_y_are_merged():
    X, y = np.array([[1.0], [2.0], [1.0], [1.0], [3.0]]), np.array([5, 6, 5, 7, 8])
    merged = merge_repeats(pf.Dataset(X, y, np.array([1, 2, 3, 4, 0])), pf.plugin("squared"))
    assert sorted(zip(merged.X.ravel(), merged.y, merged.sample_weight, strict=True)) == [
        (1, 5, 0.4),
        (1, 7, 0.4),
        (2, 6, 0.2),
    ]


def test_weights_and_shuffled_repeats_merge_to_the_same_bits():
    rng, loss = np.random.default_rng(0), pf.plugin("squared")
    X, y, counts = rng.normal(size=(15, 4)), rng.normal(size=15), np.arange(15) % 6
    rows = rng.permutation(np.repeat(np.arange(15), counts))
    weighted, repeated = (
        merge_repeats(pf.Dataset(X, y, counts), loss),
        merge_repeats(pf.Dataset(X[rows], y[rows]), loss),
    )
    for name in ("X", "y", "sample_weight"):
        np.testing.assert_array_equal(getattr(weighted, name), getattr(repeated, name))


def test_rows_that_depend_on_each_other_or_have_offsets_stay():
    tied = pf.Dataset(np.ones((2, 1)), np.ones((2, 2)))
    assert merge_repeats(tied, pf.plugin("cox")) is tied
    shifted = pf.Dataset(np.ones((2, 1)), np.ones(2), offset=np.arange(2))
    assert merge_repeats(shifted, pf.plugin("squared")) is shifted
