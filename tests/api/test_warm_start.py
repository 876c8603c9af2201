import numpy as np
import polars as pl
import pytest

import proxframe as pf


@pytest.mark.filterwarnings("ignore::proxframe.errors.ConvergenceWarning")
@pytest.mark.parametrize("loss", ["squared", "multinomial"])
@pytest.mark.parametrize("proxes", [("none", "l2:0.01"), ("l2:0.01", "none")])
def test_a_start_survives_the_dropping_of_first_levels(loss, proxes):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"c": rng.choice(list("uvw"), 90), "a": rng.normal(size=90), "d": rng.choice(["p", "q"], 90)})
    y = rng.integers(3, size=90)
    earlier = pf.solve(frame, y, loss, proxes[0])
    start = pf.solve(frame, y, loss, proxes[1], x0=earlier, max_iter=0)
    assert len(start.x) != len(earlier.x)
    predict = "predict" if loss == "squared" else "predict_proba"
    np.testing.assert_allclose(getattr(start, predict)(frame), getattr(earlier, predict)(frame), atol=1e-12)


@pytest.mark.filterwarnings("ignore::proxframe.errors.ConvergenceWarning")
def test_a_start_follows_the_names_of_the_columns():
    rng = np.random.default_rng(0)
    frame, y = pl.DataFrame({"c": rng.choice(list("uvw"), 90), "a": rng.normal(size=90)}), rng.normal(size=90)
    earlier = pf.solve(frame, y)
    start = pf.solve(frame.select("a", "c"), y, x0=earlier, max_iter=0)
    np.testing.assert_allclose(start.predict(frame), earlier.predict(frame), atol=1e-12)
