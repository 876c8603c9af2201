import numpy as np
import pytest

from proxframe.fusion import Team
from proxframe.matrix.cholesky import SHIFT, Cholesky


def extend(factor, matrix):
    size = len(matrix)
    factor.upper[:size, factor.size : size] = matrix[:, factor.size :]
    factor.extend(size)


def solves(factor, matrix, rng):
    factor.solve(solution := (right := rng.normal(size=len(matrix))).copy())
    return np.allclose(solution, np.linalg.solve(matrix, right), rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_it_follows_a_matrix_that_gains_and_loses_columns(seed):
    rng = np.random.default_rng(seed)
    A, factor = rng.normal(size=(200, 0)), Cholesky.with_room(120)
    for _ in range(6):
        A = np.column_stack([A, rng.normal(size=(200, rng.integers(2, 20)))])
        extend(factor, A.T @ A)
        assert solves(factor, A.T @ A, rng)
        factor.remove(column := int(rng.integers(A.shape[1])))
        A = np.delete(A, column, axis=1)
        assert solves(factor, A.T @ A, rng)
    assert factor.least_pivot > 0.1


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("size", [1, 96, 193, 417])
def test_one_table_holds_a_matrix_and_its_factor(size, threads):
    rng, team = np.random.default_rng(size), Team.of(threads)
    A, factor = rng.normal(size=(2 * size, size)), Cholesky.with_room(size)
    factor.upper[:] = np.nan
    factor.upper[:size, :size] = gram = A.T @ A
    with team.working():
        for roots in rng.uniform(0.5, 2, size=(2, size)):
            factor.read_lower(roots)
            np.fill_diagonal(factor.upper[:size, :size], roots**2 * gram.diagonal())
            factor.factorise(np.zeros(size), team)
            assert solves(factor, np.outer(roots, roots) * gram, rng)


def test_it_extends_across_panels():
    rng, factor = np.random.default_rng(0), Cholesky.with_room(330)
    A = rng.normal(size=(500, 330))
    for size in (90, 101, 290, 330):
        extend(factor, gram := A[:, :size].T @ A[:, :size])
        assert solves(factor, gram, rng)


def test_a_singular_matrix_factorises_and_says_so():
    A = np.random.default_rng(0).normal(size=(10, 30))
    extend(factor := Cholesky.with_room(30), A.T @ A)
    upper = np.triu(factor.upper[:30, :30])
    np.testing.assert_allclose(upper.T @ upper, A.T @ A, atol=1e-8)
    assert factor.least_pivot < 100 * SHIFT
