"""The short forms of indexing, slicing and looping mean what Python's do."""

import itertools

import numpy as np
import pytest

from proxframe.fusion import kernel

PLACES = (-9, -5, -1, 0, 2, 5, 9)


@kernel
def weighted(v):
    total = 1000.0 * v.size
    for i in range(v.size):
        total += (i + 1) * v[i]
    return total


@kernel
def views(cube, i, start, stop):
    table = cube[i]
    rows = table[start:stop]
    corner = rows[-1, -1] + rows[0, 1] if rows.shape[0] else 0.0
    return weighted(table[i, start:stop]), weighted(cube[i, i][start:]), weighted(table[0, :stop]), corner, rows.size


@kernel
def walk(start, stop, step):
    total = 0
    for i in range(start, stop, step):
        total = 3 * total + i
    return total


@kernel
def scatter(table, places, value):
    for place in places:
        table[place, place] = value


@kernel(allocates=True)
def outlives_its_array(size):
    tail = np.arange(size)[1:]
    other = np.zeros(size, np.int64)
    return tail, other


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_indices_and_slices_count_from_either_end_and_are_clipped(dtype):
    cube = np.arange(60, dtype=dtype).reshape(3, 4, 5)
    for i, start, stop in itertools.product((-3, -1, 0, 2), PLACES, PLACES):
        assert views(cube, i, start, stop) == views.py_func(cube, i, start, stop)


def test_ranges_rise_and_fall():
    for bounds in itertools.product(PLACES, PLACES, (-4, -1, 1, 3)):
        assert walk(*bounds) == walk.py_func(*bounds)


def test_a_range_with_a_step_of_zero_is_refused():
    with pytest.raises(ValueError, match="must not be zero"):
        walk(0, 5, 0)


def test_a_comprehension_has_the_length_of_its_range():
    @kernel(allocates=True)
    def every_other(x):
        return np.array([x[i] for i in range(0, x.size, 2)])

    np.testing.assert_array_equal(every_other(np.arange(5.0)), [0, 2, 4])


def test_a_stored_number_takes_the_type_of_the_array():
    table = np.zeros((3, 3), np.int32)
    scatter(table, np.array([-1, 0], np.int8), 2.9)
    np.testing.assert_array_equal(table, np.diag([2, 0, 2]))


def test_a_view_keeps_its_array_alive():
    np.testing.assert_array_equal(outlives_its_array(50)[0], np.arange(1, 50))


def test_a_quotient_is_not_moved_into_the_loop_that_uses_it():
    @kernel
    def scale(x, a, b):
        for j in range(x.size):
            x[j] *= a / b

    x = np.random.default_rng(0).normal(size=100)
    expected = x * (0.7 / 0.3)
    scale(x, 0.7, 0.3)
    np.testing.assert_array_equal(x, expected)
