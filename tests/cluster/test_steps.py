"""A block that holds nothing, or anything, answers a request as one that saw every request before it."""

import math

import numpy as np
import pytest

from proxframe.cluster import sums
from proxframe.cluster.steps import Ledger
from proxframe.data import check_sample
from proxframe.engine import objective as seam
from proxframe.engine.linear.model import LinearModel
from proxframe.fusion import Team
from proxframe.registry import plugin
from support import classification


def random_request(rng, points):
    slot, other = rng.choice(3, size=2, replace=False).tolist()
    x, none = points[rng.integers(len(points))], seam.NOTHING
    return [
        (seam.VALUE, slot, slot, 0.0, x),
        (seam.GRADIENT, slot, slot, 0.0, x),
        (seam.GRADIENT, slot, slot, 0.0, none),
        (seam.GRADIENT, slot, other, 0.4, x),
        (seam.GRADIENT, slot, other, 0.4, none),
        (seam.SLOPE, slot, other, 0.3, none),
        (seam.CURVATURE, slot, slot, 0.0, none),
        (seam.HESSIAN_PRODUCT, seam.DIRECTION, seam.DIRECTION, float(rng.integers(2)), x),
        (seam.CONJUGATE, seam.DERIVATIVES, seam.DERIVATIVES, 0.9, none),
    ][rng.integers(9)]


@pytest.mark.parametrize("name", ["logistic", "multinomial"])
def test_skipped_and_forgotten_steps_are_replayed_exactly(name):
    rng, loss = np.random.default_rng(0), plugin(name, "loss")
    sample = check_sample(*classification(), loss)
    steady, forgetful = (LinearModel(sample, loss, True, Team.of(1)) for _ in range(2))
    points, ledger, held, replies = rng.normal(size=(4, steady.size)), Ledger(loss.diagonal_hessian), {}, {}
    first = [(seam.GRADIENT, slot, slot, 0.0, points[slot]) for slot in range(3)]
    first.append((seam.CURVATURE, 0, 0, 0.0, seam.NOTHING))
    for request in first + [random_request(rng, points) for _ in range(3000)]:
        step = ledger.record(*request)
        expected, found = np.zeros((2, steady.size * (request[0] in (seam.GRADIENT, seam.HESSIAN_PRODUCT))))
        reply = [steady.objective.ask(*request, expected), steady.objective.request.extra, *expected]
        assert replies.setdefault(step.name, reply) == reply
        if rng.random() < 0.1:
            held.clear()
            forgetful.slots[:] = np.nan
        if rng.random() < 0.7:
            step.run(forgetful, held, found)
            assert [forgetful.objective.request.value, forgetful.objective.request.extra, *found] == reply


def test_sums_are_correctly_rounded_in_any_grouping():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(64, 100)) * 10.0 ** rng.integers(-4, 4, size=(64, 100))
    terms[-1] = -terms[:-1].sum(axis=0)
    for _ in range(5):
        pool = list(terms)
        while len(pool) > 1:
            pool.append(sums.add(pool.pop(rng.integers(len(pool))), pool.pop(rng.integers(len(pool)))))
        assert pool[0].rounded().tolist() == [math.fsum(column) for column in terms.T]
    assert sums.add(np.array([np.inf]), np.array([1.0])).rounded() == np.inf
