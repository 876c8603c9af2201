"""One call of each prox on 1,000,000 entries, beside PyProximal's.

PyProximal returns a new array and proxframe works in place, so our time includes copying the input, except
for the two that only rescale, where the copy would be half of it and one vector serves again and again. Where
PyProximal has no such prox, the time is only reported.
"""

import functools

import numpy as np

import proxframe as pf
from benchmarks import Contest, Figure, Race, Solver, best_time

SIZE, SIDE = 1_000_000, 1000
RESCALING = {"l2", "l2-norm"}


def ours(spec, shape=(SIZE, 1), **arrays):
    prox = pf.plugin(spec, "prox", **arrays).bind(shape)
    x = np.random.default_rng(0).normal(size=SIZE)
    reused = x.copy()

    def call(_=None):
        out = reused if prox.name in RESCALING else x.copy()
        prox.prox(out, 1.0)
        return out

    return prox, x, call


def contest(spec, build_peer, shape=(SIZE, 1), arrays=dict, transposed=False):
    import pyproximal

    given = arrays()
    prox, x, call = ours(spec, shape, **given)
    peer, start = build_peer(pyproximal, **given), x.reshape(shape).T.ravel() if transposed else x

    def theirs(_):
        return peer.prox(start, 1.0)

    # PyProximal stops some root searches early, so the answers are compared loosely and are not timed to a tolerance.
    answer = theirs(None).reshape(shape[::-1]).T.ravel() if transposed else theirs(None)
    if spec.partition(":")[0] not in APPROXIMATE and not np.allclose(call(), answer, atol=1e-4):
        raise AssertionError(f"{prox.label} and its peer disagree")
    return Contest(Solver("proxframe", call, [None]), [Solver("pyproximal", theirs, [None])])


def normal():
    return {"normal": np.random.default_rng(1).normal(size=SIZE)}


def equations():
    return {"matrix": np.random.default_rng(1).normal(size=(5, SIZE))}


def affine_set(peer, matrix):
    from pylops import MatrixMult

    return peer.AffineSet(MatrixMult(matrix), np.ones(len(matrix)), niter=5)


# PyProximal's total variation takes 10 steps of an iteration, and so gives only a rough answer.
APPROXIMATE = {"total-variation"}
PEERS = {
    "l1:0.5": {"build_peer": lambda peer: peer.L1(0.5)},
    "l2:0.001": {"build_peer": lambda peer: peer.L2(sigma=0.001)},
    "box:lower=-1,upper=1": {"build_peer": lambda peer: peer.Box(-1, 1)},
    "non-negative": {"build_peer": lambda peer: peer.Box(0, np.inf)},
    "simplex:1": {"build_peer": lambda peer: peer.Simplex(SIZE, 1)},
    "simplex:100000": {"build_peer": lambda peer: peer.Simplex(SIZE, 100000)},
    "l1-ball:100000": {"build_peer": lambda peer: peer.L1Ball(SIZE, 100000)},
    "l2-ball:10": {"build_peer": lambda peer: peer.EuclideanBall(0, 10)},
    "l2-norm:0.1": {"build_peer": lambda peer: peer.Euclidean(0.1)},
    "l21:1": {"build_peer": lambda peer: peer.L21(2), "shape": (SIZE // 2, 2), "transposed": True},
    "group-lasso:3": {"build_peer": lambda peer: peer.L21(10, 3), "shape": (SIZE // 10, 10), "transposed": True},
    "scad:0.5": {"build_peer": lambda peer: peer.SCAD(0.5)},
    "log-sum:0.5": {"build_peer": lambda peer: peer.Log(0.5 * np.log(2), 1.0)},
    "l0:0.5": {"build_peer": lambda peer: peer.L0(1.0)},
    "top-k:1000": {"build_peer": lambda peer: peer.L0Ball(1000)},
    "total-variation:1": {"build_peer": lambda peer: peer.TV((SIZE,), 1.0)},
    "nuclear-norm:30": {"build_peer": lambda peer: peer.Nuclear((SIDE, SIDE), 30), "shape": (SIDE, SIDE)},
    "half-space:-5000": {"build_peer": lambda peer, normal: peer.HalfSpace(normal, -5000), "arrays": normal},
    "affine:1": {"build_peer": affine_set, "arrays": equations},
}
ALONE = [
    "elastic-net:1",
    "sparse-group-lasso:1,groups=10",
    "linf-norm:1000",
    "slope:0.1",
    "slope:1",
    "mcp:0.5",
    "l-half:0.5",
    "fused-lasso:1",
    "psd-cone",
]


def cases():
    for spec, details in PEERS.items():
        yield Race(spec, functools.partial(contest, spec, **details), target=1.0)
    for spec in ALONE:
        yield Figure(spec, lambda spec=spec: 1e3 * best_time(ours(spec)[2]), "ms")
