import math

import numpy as np
import pytest

from proxframe import maths
from proxframe.fusion import kernel

RNG = np.random.default_rng(0)
SMALL = np.geomspace(1e-300, 1, 2000)
SPECIAL = np.array([0.0, 1.0, -1.0, -2.0, 800.0, -800.0, 1e308, -1e308, math.inf, -math.inf, math.nan])


@kernel
def _apply(x, out):
    """In a loop, so that the vectorised code is what is tested."""
    for i in range(x.size):
        out[0, i], out[1, i], out[2, i] = maths.exp(x[i]), maths.log(x[i]), maths.log1p(x[i])
        out[3, i] = maths.softplus(x[i])


def ours(name, x):
    out = np.empty((4, x.size))
    _apply(x, out)
    return out[["exp", "log", "log1p", "softplus"].index(name)]


@pytest.mark.parametrize(
    ("name", "x"),
    [
        ("exp", np.r_[RNG.uniform(-707, 709.78, 50_000), RNG.normal(size=50_000), SMALL, -SMALL, 709.782712893384]),
        ("log", np.r_[np.geomspace(5e-324, 1e308, 50_000), RNG.uniform(0.5, 2, 50_000), 1 + SMALL]),
        ("log1p", np.r_[SMALL, -SMALL[:-1], RNG.uniform(-1, 3, 50_000), np.geomspace(1, 1e308, 2000)]),
    ],
    ids=["exp", "log", "log1p"],
)
def test_accurate_to_a_few_units_in_the_last_place(name, x):
    np.testing.assert_array_max_ulp(ours(name, x), getattr(np, name)(x), 4)


@pytest.mark.parametrize("name", ["exp", "log", "log1p"])
def test_special_values_match_numpy(name):
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(ours(name, SPECIAL), getattr(np, name)(SPECIAL), rtol=1e-15)


def test_softplus_is_accurate_to_a_few_units_in_the_last_place():
    x = np.r_[RNG.uniform(-707, 800, 50_000), RNG.normal(size=50_000), SMALL, -SMALL]
    np.testing.assert_array_max_ulp(ours("softplus", x), np.logaddexp(0, x), 4)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(ours("softplus", SPECIAL), np.logaddexp(0, SPECIAL), rtol=1e-15)


def test_clip_and_soft_threshold_are_exact_and_keep_nan():
    x = [-3.0, -0.5, 0.0, 2.0, math.nan]
    np.testing.assert_array_equal([maths.clip(value, -1.0, 1.0) for value in x], [-1, -0.5, 0, 1, math.nan])
    np.testing.assert_array_equal([maths.soft_threshold(value, 1.0) for value in x], [-2, 0, 0, 1, math.nan])


def test_xlogx_is_continuous_at_zero():
    assert [maths.xlogx(x) for x in (0.0, 1.0, math.e)] == pytest.approx([0, 0, math.e])


@pytest.mark.parametrize(
    ("values", "expected"),
    [(None, 9), (2.5, 2.5), (np.array([1.0, 3.0]), 3), (np.array([1, 4]), 4), (np.arange(6.0)[::2], 2)],
    ids=repr,
)
def test_entry_reads_an_array_a_number_or_the_default(values, expected):
    assert kernel(lambda values: maths.entry(values, 1, 9.0))(values) == expected


@pytest.mark.parametrize("special", [-math.inf, -0.5, math.inf, math.nan])
def test_larger_finds_the_largest_of_a_long_vector_and_keeps_nan(special):
    @kernel
    def largest(x):
        found = -math.inf
        for j in range(x.size):
            found = maths.larger(found, x[j])
        return found

    x = RNG.normal(size=301) - 10
    x[77] = special
    np.testing.assert_equal(largest(x), x.max())
