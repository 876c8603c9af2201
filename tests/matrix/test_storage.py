"""The matrix kernels against NumPy, on every storage and on shapes that leave partial lanes, strips and chunks."""

import numpy as np
import pytest
from scipy import sparse

from proxframe.fusion import Team
from proxframe.matrix import Dense, as_matrix
from proxframe.matrix.gram import Design, GramJob, RowWeighting, padded_table
from proxframe.matrix.reshape import in_order, take_columns
from proxframe.matrix.sampling import sample_rows

STORAGES = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "csr": sparse.csr_array,
    "csc": sparse.csc_array,
}
SHAPES = [(1, 1), (3, 7), (9, 33), (130, 41), (70, 1500), (600, 300)]


def random_matrix(shape, density=0.3, seed=0):
    """Rows of very different lengths, some empty, with entries that float32 holds exactly."""
    rng = np.random.default_rng(seed)
    chances = density * rng.choice([0.0, 0.3, 1.0, 3.0], size=(shape[0], 1))
    return rng.integers(-64, 65, size=shape) / 16 * (rng.random(shape) < chances)


def densely(matrix):
    array = matrix.unwrap()
    return array.toarray() if sparse.issparse(array) else array


@pytest.fixture(params=[1, 3])
def team(request):
    team = Team.of(request.param)
    with team.working():
        yield team


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("squared", [False, True])
def test_products_over_lines(storage, shape, squared):
    X, rng = random_matrix(shape), np.random.default_rng(1)
    matrix = as_matrix(STORAGES[storage](X))
    lines = (X if matrix.by_rows else X.T) ** (1 + squared)
    count, length = lines.shape
    first, last = count // 3, count
    along, across = rng.normal(size=length), rng.normal(size=count) * (rng.random(count) < 0.7)

    out = np.ones(count)
    matrix.dots(first, last, 0, length, along, out, squared)
    np.testing.assert_allclose(out, 1 + (lines @ along) * (np.arange(count) >= first), atol=1e-10)

    out = np.ones(length)
    matrix.combine(first, last, 0, length, across, out, squared)
    np.testing.assert_allclose(out, 1 + across[first:] @ lines[first:], atol=1e-10)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("start", "stop"), [(0, 400), (3, 398), (128, 256)])
def test_dense_products_do_not_depend_on_where_the_matrix_lies(dtype, start, stop):
    rng, results = np.random.default_rng(5), []
    lines, across = rng.normal(size=(11, 400)).astype(dtype), rng.normal(size=11)
    along = np.full(400, np.nan)
    along[start:stop] = rng.normal(size=stop - start)
    for shift in range(16):
        placed = np.full(lines.size + 32, np.nan, dtype)[shift : shift + lines.size].reshape(lines.shape)
        placed[:, start:stop] = lines[:, start:stop]
        matrix, dots, combined = Dense.over(placed.T, by_rows=False), np.zeros(11), np.zeros(400)
        matrix.dots(0, 11, start, stop, along, dots, False)
        matrix.combine(0, 11, start, stop, across, combined, False)
        results.append(np.concatenate([dots, combined]))
    run = lines[:, start:stop].astype(np.float64)
    expected = np.concatenate([run @ along[start:stop], np.zeros(start), across @ run, np.zeros(400 - stop)])
    np.testing.assert_allclose(results[0], expected, atol=1e-12)
    np.testing.assert_array_equal(results, [results[0]] * 16)


@pytest.mark.parametrize("shape", [(100_000, 40), (10_000, 400)])
@pytest.mark.parametrize("ones", [False, True])
def test_products_of_a_sparse_matrix_that_is_large_enough_to_prefetch(shape, ones, team):
    X, rng = random_matrix(shape), np.random.default_rng(6)
    lines = sparse.csr_array((X != 0) * 1.0 if ones else X)
    matrix = as_matrix(lines)
    assert matrix.is_large()
    count, length = lines.shape
    along, across, dots, combined = rng.normal(size=length), rng.normal(size=count), np.zeros(count), np.zeros(length)
    matrix.dots(0, count, 0, length, along, dots, False)
    matrix.combine(0, count, 0, length, across, combined, False)
    np.testing.assert_allclose(dots, lines @ along, atol=1e-9)
    np.testing.assert_allclose(combined, across @ lines, atol=1e-9)
    np.testing.assert_array_equal(densely(take_columns(matrix, np.arange(0, length, 7), team)), lines[:, ::7].toarray())


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("shape", SHAPES[1:])
def test_taking_columns_and_changing_the_order(storage, shape, team):
    X, rng = random_matrix(shape), np.random.default_rng(2)
    matrix = as_matrix(STORAGES[storage](X))
    first, second = (rng.permutation(shape[1])[: 1 + shape[1] // 2] for _ in range(2))
    taken = take_columns(matrix, first, team)
    np.testing.assert_array_equal(densely(taken), X[:, first])
    np.testing.assert_array_equal(densely(take_columns(matrix, second, team, (first, taken))), X[:, second])
    flipped = in_order(matrix, not matrix.by_rows, team)
    assert flipped.by_rows != matrix.by_rows
    np.testing.assert_array_equal(densely(flipped), X)


@pytest.mark.parametrize(("storage", "density"), [("C", 0.3), ("F", 0.3), ("csr", 0.3), ("csr", 0.005)])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("shape", [(5, 3), (300, 23), (2000, 150)])
@pytest.mark.parametrize("rows_used", [0.8, 1])
@pytest.mark.parametrize("copied", [0, 50_000, 2**20])
def test_a_gram_matrix_is_built_whole_or_extended(
    storage, density, intercept, shape, rows_used, copied, team, monkeypatch
):
    monkeypatch.setattr("proxframe.matrix.gram._COPIED_SUMS", copied)
    X, rng = random_matrix(shape, density), np.random.default_rng(3)
    centre, gain = rng.normal(size=shape[1]) * intercept, rng.random(shape[1])
    weights = rng.random(shape[0]) * (rng.random(shape[0]) < rows_used)
    A = np.column_stack([np.ones((shape[0], int(intercept))), (X - centre) * gain])
    expected = A.T @ (weights[:, np.newaxis] * A)
    design = Design(as_matrix(STORAGES[storage](X)), centre, gain, intercept)
    weighting = RowWeighting(weights, weights, np.empty(0))

    for first in (len(expected) - 1, 0, len(expected) // 2):
        out = np.full_like(expected, np.nan)
        out[:first, :first] = expected[:first, :first]
        job = GramJob.of(design, weighting, team, out, first)
        for _ in range(2):  # only the first build keeps any rows
            job.build(0.0, 0.0)
            np.testing.assert_allclose(out, expected, atol=1e-9)
            out[:] = np.nan

    for count in (2, shape[1] - 1, 1) if storage in "CF" else ():
        columns = rng.permutation(shape[1])[:count]
        rows = np.concatenate([np.arange(int(intercept)), columns + intercept])
        GramJob.of(design, weighting, team, out := np.empty((rows.size, rows.size)), 0, columns).build(0.0, 0.0)
        np.testing.assert_allclose(out, expected[np.ix_(rows, rows)], atol=1e-9)


@pytest.mark.parametrize(("storage", "density"), [("C", 1), ("F", 1), ("csr", 0.5), ("csr", 0.01)])
def test_a_large_gram_matrix_is_summed_where_it_is_wanted(storage, density, team, monkeypatch):
    monkeypatch.setattr("proxframe.matrix.gram._COPIED_SUMS", 0)
    X, weights = random_matrix((300, 800), density), np.random.default_rng(0).random(300)
    A = np.column_stack([np.ones(300), 2 * (X - X[0])])
    design = Design(as_matrix(STORAGES[storage](X)), X[0].copy(), np.full(800, 2.0), True)
    job = GramJob.of(design, RowWeighting(weights, weights, weights[:0]), team, out := padded_table(801, 801))
    assert job.sums.table is out
    for _ in range(2):
        job.build(0.0, 0.0)
        np.testing.assert_allclose(out[:801, :801], A.T @ (weights[:, np.newaxis] * A), atol=1e-9)


@pytest.mark.parametrize("storage", ["C", "F", "csr"])
@pytest.mark.parametrize("weight", [1e-120, 1.0, 1e80])
def test_single_precision_keeps_six_digits_at_any_scale(storage, weight, team):
    rng = np.random.default_rng(5)
    X = (rng.normal(size=(700, 37)) + 1e3) * np.geomspace(1e-60, 1e60, 37)
    weights, centre = weight * rng.random(700) ** 9, X.mean(axis=0)
    A = np.column_stack([np.ones(700), X - centre])
    expected = A.T @ (weights[:, np.newaxis] * A)
    design = Design(as_matrix(STORAGES[storage](X)), centre, np.ones(37), True, squares=(X * X).mean(axis=0))
    GramJob.of(design, RowWeighting(weights, weights, weights[:0]), team, out := np.empty((38, 38))).build(0.0, 0.0)
    sizes = np.sqrt(expected.diagonal())
    assert 1e-10 < np.abs((out - expected) / sizes / sizes[:, np.newaxis]).max() < 1e-6


def test_a_sample_of_rows_keeps_the_total_weight_and_the_rare_rows():
    rng = np.random.default_rng(4)
    weights, leverages, sampled = rng.random(50_000), np.ones(50_000), np.empty(50_000)
    leverages[::5000] = 1e3
    sample_rows(weights, leverages, 5000.0, sampled)
    assert np.count_nonzero(sampled) < 5500
    assert sampled.sum() == pytest.approx(weights.sum(), rel=0.03)
    np.testing.assert_array_equal(sampled[::5000], weights[::5000])
