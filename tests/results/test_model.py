import tracemalloc

import numpy as np
import pytest
from sklearn import metrics

import proxframe as pf
from proxframe.io.schema import Column, Schema
from support import classification, regression


def named(*names, x):
    return pf.Model(
        x=np.array(x), intercept=1.0, loss=pf.plugin("squared"), parts={}, schema=Schema(tuple(map(Column, names)))
    )


def test_scores_match_scikit_learn():
    X, y = regression()
    weights, model = np.arange(len(y)), named(*"abcde", x=[2.0, -1, 0, 0, 0])
    error = metrics.mean_squared_error(y, model.predict(X), sample_weight=weights)
    r2 = metrics.r2_score(y, model.predict(X), sample_weight=weights)
    assert model.evaluate(X, y, weights) == pytest.approx({"loss": error / 2, "rmse": error**0.5, "r2": r2})

    X, y = classification()
    model = pf.Model(x=X[0], intercept=0.5, loss=pf.plugin("logistic"), classes=np.array([-1, 1]), parts={})
    loss, accuracy = metrics.log_loss(y, model.predict_proba(X)), metrics.accuracy_score(y, model.predict(X))
    assert model.evaluate(X, y) == pytest.approx({"loss": loss, "accuracy": accuracy})


def test_coefficient_tables():
    model = named("a", "b", "c", x=[0.5, 0.0, -2.0])
    assert model.coefficients() == {"feature": ["(intercept)", "a", "b", "c"], "coefficient": [1, 0.5, 0, -2]}
    assert model.coefficients(5)["feature"] == ["(intercept)", "c", "a"]
    assert model.summary(1).endswith("-2\n... and 1 smaller row")


def test_names_stay_text_in_a_terminal_and_a_notebook():
    model = named("\x1b[2J", "<script>", x=[1.0, 2.0])
    assert r"\x1b[2J" in repr(model)
    assert "&lt;script&gt;" in model._repr_html_()


def test_a_result_shows_how_the_run_went():
    result = pf.solve(*regression(), prox="l1:0.1")
    for display in (repr(result), result._repr_html_()):
        for fact in ("l1:alpha=0.1", "converged", f"{result.objective:.10g}", "duality gap", "3 of 5 coefficients"):
            assert fact in display


def test_the_minimum_of_a_function_is_no_model(tmp_path):
    result = pf.minimize(lambda x: (x @ x - 2 * x.sum(), 2 * x - 2), np.zeros(2))
    assert "converged" in repr(result)
    for use in (lambda: result.predict(np.eye(2)), lambda: result.save(tmp_path / "m.json")):
        with pytest.raises(pf.InputError, match="no linear model"):
            use()


def test_partitioned_rows_are_not_gathered_to_be_scored():
    import dask.array

    with pytest.raises(pf.InputError, match="on this machine"):
        named("a", x=[1.0]).evaluate(dask.array.ones((4, 1)), np.ones(4))


def test_float32_rows_are_scored_in_doubles_without_a_copy_of_them_all():
    X = np.random.default_rng(0).normal(size=(40_000, 50)).astype(np.float32)
    model = pf.solve(X[:200], X[:200, 0])
    tracemalloc.start()
    scores, peak = model.scores(X), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(scores, X.astype(float) @ model.x + model.intercept, atol=1e-13)
    assert peak < X.nbytes / 2
