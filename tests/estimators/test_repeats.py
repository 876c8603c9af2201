import numpy as np
import pytest

import proxframe as pf
from proxframe.estimators.repeats import merge_repeats


def test_only_rows_that_agree_in_x_and_y_are_merged():
    X, y = np.array([[1.0], [2.0], [1.0], [1.0], [3.0]]), np.array([5, 6, 5, 7, 8])
    merged = merge_repeats(pf.Dataset(X, y, np.array([1, 2, 3, 4, 0])), pf.plugin("squared"))
    assert (merged.X.ravel().tolist(), merged.y.tolist()) == ([1, 2, 1], [5, 6, 7])
    assert merged.sample_weight == pytest.approx([0.4, 0.2, 0.4])


def test_rows_that_depend_on_each_other_or_have_offsets_stay():
    tied = pf.Dataset(np.ones((2, 1)), np.ones((2, 2)))
    assert merge_repeats(tied, pf.plugin("cox")) is tied
    shifted = pf.Dataset(np.ones((2, 1)), np.ones(2), offset=np.arange(2))
    assert merge_repeats(shifted, pf.plugin("squared")) is shifted
