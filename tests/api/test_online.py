import copy
import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import softmax

import proxframe as pf
from support import classification, data_file

GRADIENTS = np.random.default_rng(0).random((200, 6))


@pytest.mark.parametrize("form", ["plain", "stabilised", "dual-averaging"])
def test_hedge_with_a_falling_step(form):
    played = pf.Online(6, step="sqrt-decay:2", form=form).run(GRADIENTS, record=True)
    lengths = 2 / np.sqrt(np.arange(1, 200))[:, np.newaxis]
    # On the simplex, stabilising is the same as dual averaging.
    lazy = np.cumsum(GRADIENTS[:-1], axis=0) * 2 / np.sqrt(np.arange(2, 201))[:, np.newaxis]
    duals = np.cumsum(lengths * GRADIENTS[:-1], axis=0) if form == "plain" else lazy
    assert_allclose(played, [np.full(6, 1 / 6), *softmax(-duals, axis=1)], atol=1e-13)


@pytest.mark.parametrize("form", ["plain", "stabilised", "dual-averaging"])
def test_euclidean_forms_with_a_penalty(form):
    gradients, start = GRADIENTS - 0.5, np.full(6, 0.3)
    learner = pf.Online(6, "euclidean", "l1:0.05", "sqrt-decay:2", form=form, x0=start)
    x = start
    for k, gradient in enumerate(gradients):
        t, following = 2 / np.sqrt([k + 1, k + 2])
        w, weight = {
            "plain": (x - t * gradient, t),
            "stabilised": (start + following / t * (x - t * gradient - start), following),
            "dual-averaging": (start - following * gradients[: k + 1].sum(axis=0), following * (k + 1)),
        }[form]
        x = np.sign(w) * np.maximum(abs(w) - 0.05 * weight, 0)
        learner.update(gradient)
        assert_allclose(learner.x, x, atol=1e-12)


def test_the_wealth_on_the_stock_exchange():
    learner = pf.Online(36)
    learner.run(np.loadtxt(data_file("nyse_o.csv.bz2"), delimiter=","), loss="portfolio")
    assert np.exp(-learner.total_loss) == pytest.approx(27.095, abs=1e-3)
    assert learner.regret() >= np.log(250.60 / 27.095)


def test_hedge_meets_its_bound_against_an_adversary():
    n, rounds = 8, 3000
    learner = pf.Online(n, step=f"fixed:{np.sqrt(8 * np.log(n) / rounds)}")
    totals, suffered = np.zeros(n), 0.0
    for _ in range(rounds):
        losses = np.zeros(n)
        losses[np.argsort(learner.x)[n // 2 :]] = 1  # the favourites lose
        totals, suffered = totals + losses, suffered + losses @ learner.x
        learner.update(losses)
    assert learner.regret() == pytest.approx(suffered - totals.min())
    assert learner.regret(np.full(n, 1 / n)) == pytest.approx(suffered - totals.mean())
    assert 0 < learner.regret() <= np.sqrt(rounds * np.log(n) / 2)


@pytest.mark.parametrize(("size", "rounds"), [(1e6, 1), (1.0, 10**6), (1e6, 10**6)])
def test_no_weight_underflows_for_good(size, rounds):
    learner = pf.Online(2, step="fixed:0.5")
    learner.run(np.tile([size, 0.0], (rounds, 1)))
    assert 0 < learner.x[0] < 1e-100
    learner.run(np.tile([0.0, size], (rounds, 1)))
    assert_allclose(learner.x, 0.5, atol=1e-3)


@pytest.mark.parametrize("clone", [lambda learner: pickle.loads(pickle.dumps(learner)), copy.copy])
def test_a_copy_resumes_exactly(clone):
    whole = pf.Online(6, step="sqrt-decay:2")
    whole.run(GRADIENTS[:80])
    resumed = clone(whole)
    whole.run(GRADIENTS[80:])
    for gradient in GRADIENTS[80:]:
        resumed.update(gradient)
    assert (resumed.x == whole.x).all()
    assert (resumed.rounds, resumed.regret()) == (200, whole.regret())


def test_a_sparse_stream_of_labelled_rows():
    X, y = classification()
    learner, x = pf.Online(8, "euclidean", "l1:0", "sqrt-decay:1", form="plain"), np.zeros(8)
    learner.run(sparse.coo_array(X), y > 0, "logistic")
    for k, (row, label) in enumerate(zip(X, y, strict=True)):
        x = x + label * row / (1 + np.exp(label * row @ x)) / np.sqrt(k + 1)
    assert_allclose(learner.x, x, atol=1e-12)
    assert learner.regret() == np.inf  # with no constraint, a linear loss has no best point


def test_a_bad_round_is_refused_and_changes_nothing():
    learner = pf.Online(2)
    with pytest.raises(pf.InputError, match=r"row 1 of X.*entry 0"):
        learner.run([[1, 0], [np.nan, 0]])
    with pytest.raises(pf.InputError, match="gradient must be finite"):
        learner.update([0, np.inf])
    assert learner.rounds == 1
    assert_allclose(learner.x, softmax([-0.05, 0]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pf.Online(0), "at least 1"),
        (lambda: pf.Online(2, step="backtracking"), "'sqrt-decay'"),
        (lambda: pf.Online(2, prox="l2"), "no Bregman prox"),
        (lambda: pf.Online(2, form="lazy"), "unknown form"),
        (lambda: pf.Online(2, x0=[1, 0]), "outside the domain"),
        (lambda: pf.Online(2).update([1, 2, 3]), r"shape \(3,\)"),
        (lambda: pf.Online(2).run([1, 2]), "row of 2"),
        (lambda: pf.Online(2).run([[1, 2]], [1]), "needs a loss"),
        (lambda: pf.Online(2).run([[1, 2]], [3], "logistic"), "labels"),
        (lambda: pf.Online(2).run([[-1, -2]], loss="portfolio"), "loss is not finite"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(pf.InputError, match=message):
        call()


@pytest.mark.parametrize("step", ["exponential-decay:0.1", "inverse-decay:length=0.1,rate=0.1"])
def test_a_fast_decay_keeps_what_was_learnt(step):
    X = np.random.default_rng(0).normal(size=(5000, 3))
    learner = pf.Online(3, "euclidean", "none", step)
    learner.run(X, X @ [1, 2, 3], "squared")
    assert_allclose(learner.x, [1, 2, 3], rtol=0.02)


@pytest.mark.parametrize("form", ["plain", "stabilised", "dual-averaging"])
@pytest.mark.parametrize("step", ["fixed:0.3", "sqrt-decay:2", "exponential-decay:length=1,rate=2"])
def test_sparse_rows_with_no_penalty_play_as_dense_ones(form, step):
    X, y = classification(300)
    X[np.abs(X) < 0.8] = 0
    dense, thin = (pf.Online(X.shape[1], "euclidean", "none", step, form=form, x0=X[0]) for _ in range(2))
    dense.run(X, y, "logistic")
    for span in slice(0), slice(100), slice(100, None):
        thin.run(sparse.csc_array(X[span]), y[span], "logistic")
    assert_allclose(thin.x, dense.x, atol=1e-12)
    assert_allclose([thin.total_loss, thin.regret(X[1])], [dense.total_loss, dense.regret(X[1])], rtol=1e-11)


def test_a_sparse_row_that_is_not_finite_is_named_and_the_rounds_before_it_stay():
    X = np.eye(4)
    X[2, 1] = np.nan
    learner = pf.Online(4, "euclidean", "none", "fixed:1")
    with pytest.raises(pf.InputError, match=r"row 2 of X .* entry 1"):
        learner.run(sparse.csr_array(X), np.ones(4), "squared")
    assert (learner.rounds, learner.x.tolist()) == (2, [1, 1, 0, 0])


def test_frames_are_matched_by_name_and_a_dataset_brings_its_target():
    frame, named, bare = pl.DataFrame(GRADIENTS), pf.Online(6), pf.Online(6)
    named.run(frame[:100])
    named.run(frame[100:][frame.columns[::-1]])
    bare.run(GRADIENTS)
    named.run(pf.Dataset(GRADIENTS, GRADIENTS[:, 0]), loss="squared")
    bare.run(GRADIENTS, GRADIENTS[:, 0], "squared")
    assert_allclose(named.x, bare.x, rtol=1e-12)
    with pytest.raises(pf.InputError, match="differs in: column_0, other"):
        named.run(frame.rename({"column_0": "other"}))


def test_a_comparator_may_miss_the_constraint_by_rounding_alone():
    learner = pf.Online(6)
    learner.run(GRADIENTS)
    assert learner.regret(np.full(6, 1 / 6, np.float32)) == pytest.approx(learner.regret(np.full(6, 1 / 6)), abs=1e-5)
    with pytest.raises(pf.InputError, match="breaks the constraint of prox 'simplex'"):
        learner.regret(np.full(6, 0.2))


@pytest.mark.parametrize("unpacked", [False, True])
def test_files_are_matched_by_their_column_names(tmp_path, unpacked):
    frame, whole, pieces = pl.DataFrame(GRADIENTS), pf.Online(6), pf.Online(6)
    whole.run(GRADIENTS)
    for piece in frame[:100], frame[100:].select(frame.columns[::-1]):
        piece.write_csv(tmp_path / "piece.csv")
        data = pf.read_data(tmp_path / "piece.csv")
        pieces.run(data.X if unpacked else data)
    assert_allclose(pieces.x, whole.x)


def test_an_empty_batch_plays_no_round():
    learner = pf.Online(6, "euclidean", "none")
    learner.run(np.empty((0, 6)), [], "squared")
    assert learner.rounds == 0


def test_one_gradient_may_be_sparse_or_named():
    import pandas as pd

    frame, plain, mixed = pd.DataFrame(GRADIENTS[:3], columns=list("abcdef")), pf.Online(6), pf.Online(6)
    plain.run(GRADIENTS[:3])
    mixed.run(frame[:1])
    mixed.update(frame.iloc[1, ::-1])
    mixed.update(sparse.csr_matrix(GRADIENTS[2]))
    assert_allclose(mixed.x, plain.x)
