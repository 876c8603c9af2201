"""Every method and plugin, each way in, ranked by its ratio to the best peer or else to a plain FISTA.

Each part meets one of eight kinds of input, in an order that the seed shuffles, so new seeds cover the rest. There
is no intercept. Parts that converge slowly by design are timed to 1e-3, and non-convex penalties to 1e-2.
"""

import functools
import itertools
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import dump_svmlight_file

import proxframe as pf
from benchmarks import Contest, Race, Skip, Solver, generated
from benchmarks.harness.cases import OUR_CAPS
from benchmarks.peers import rivals
from benchmarks.peers.plain import Plain
from benchmarks.problems import Problem
from benchmarks.processes import PROXFRAME, process, python, skglm_process
from proxframe.api.choose import choose_parts
from proxframe.contracts.parameters import parameters_of
from proxframe.registry import catalogue

RANKED = ON_REQUEST = True

_SLOW = {"sgd", "subgradient", "adaptive", "exponential-decay", "inverse-decay", "sqrt-decay"}
_CAP = 0.3  # seconds; most fits here take a hundredth of that
_NON_CONVEX_STEPS = 500  # of the plain FISTA, whose value then stands for the optimum
_BUDGETS = tuple(2**power for power in range(17))
# The loss in `generated.target` that makes each kind of target.
_TARGETS = {"binary": "logistic", "classes": "multinomial", "survival": "cox", "non-negative": "poisson"}
_OF_MATRICES = {"l21", "nuclear-norm", "psd-cone"}
_PARAMETERS = {"box": {"lower": -0.1, "upper": 0.1}, "top-k": {"k": 10}, "l1-ball": {"radius": 2.0}}
_folder = tempfile.TemporaryDirectory()
finish = _folder.cleanup


class Kind(NamedTuple):
    size: str
    storage: str
    dtype: str

    def __str__(self) -> str:
        return " ".join(self)

    def make(self, rng: np.random.Generator) -> Any:
        large = self.size == "large"
        if self.storage == "dense":
            return generated.correlated(rng, *((20_000, 100) if large else (300, 30))).astype(self.dtype)
        return generated.text(rng, *((20_000, 2000, 30) if large else (500, 100, 10))).astype(self.dtype)


def _problem(seed: int, kind: Kind, loss: Any, prox: str) -> Problem:
    rng = np.random.default_rng(seed)
    X, outputs = kind.make(rng), 4 if loss.target in ("classes", "vector") else 1
    if loss.target == "none":  # price ratios
        return Problem(np.exp(0.05 * X), None, loss.name, prox)
    if prox == "psd-cone":
        X, outputs = X[:, np.argsort(-np.ravel(abs(X).sum(axis=0)))[:20]], 20
    like = _TARGETS.get(loss.target, "squared")
    y = generated.target(rng, X, like, min(20, X.shape[1] // 2), outputs).astype(np.float64)
    y = np.exp(0.3 * y) if loss.target == "positive" else y
    groups = {"groups": 5} if "group" in prox else {}
    alpha = Problem(X, y, like, "l1", intercept=like == "poisson" or loss.target == "positive").at_share(0.03).alpha
    return Problem(X, y, loss.name, prox, alpha, parameters=groups | _PARAMETERS.get(prox, {}))


def _penalty(problem: Problem) -> Any:
    kind = type(pf.plugin(problem.prox, "prox"))
    # A count of non-zeros is on the scale of the loss, not of its slope.
    strength = {"alpha": problem.alpha ** (1 + (problem.prox == "l0"))} if "alpha" in parameters_of(kind) else {}
    return kind(**strength, **problem.parameters)


def _fitting_prox(loss: Any, method: str, roles: dict[str, str]) -> str:
    """The first of the usual penalties that the parts take."""
    # A mirror that keeps x positive would solve another problem than the peers do under any other.
    positive = loss.target == "none" or ("mirror" in roles and pf.plugin(roles["mirror"], "mirror").positive)
    for prox in ("simplex",) if positive else ("l2",) if loss.name == "hinge" else ("l1", "l2", "simplex"):
        try:
            choose_parts(loss, prox, 0.0, method, **roles)
        except pf.SpecError:
            continue
        return prox
    raise Skip("none of the usual penalties fits it")


def _contest(
    seed: int, kind: Kind, way: str, loss: str, prox: str | None, method: str = "auto", **roles: str
) -> Contest:
    part = pf.plugin(loss, "loss")
    problem = _problem(seed, kind, part, prox or _fitting_prox(part, method, roles))
    penalty = _penalty(problem)
    plain = Plain(problem.X, problem.y, part, penalty)
    keywords = {"loss": part, "prox": penalty, "method": method, "intercept": False, **roles}
    keywords["max_time"] = 1.1 * OUR_CAPS * _CAP

    def solve(**stop: Any) -> tuple[Any, float]:
        if way == "estimator":
            from proxframe.estimators import ProxClassifier, ProxRegressor

            estimator = ProxClassifier if part.target in ("binary", "classes") else ProxRegressor
            return estimator(**keywords, **stop).fit(problem.X, problem.y).coef_.T, 0.0
        return pf.solve(problem.X, problem.y, **keywords, **stop).x, 0.0

    slow = bool(_SLOW & {method, *roles.values()})
    ours = Solver("proxframe", lambda tol: solve(tol=tol), default=1e-6)
    if slow:
        ours = Solver("proxframe", lambda budget: solve(tol=0, max_iter=budget), _BUDGETS)
    # A named loop races its own kind, and the default races the specialists too.
    specialists = [] if roles or method == "gradient" or slow else rivals(_for_peers(problem, penalty))
    peers = [*specialists, plain.solver()] if part.smooth else specialists
    accuracy = 1e-2 if not penalty.convex else 1e-3 if slow else 1e-6

    def reference() -> tuple[Any, float]:
        if not penalty.convex:
            return plain.solver().fit(_NON_CONVEX_STEPS)
        return pf.solve(problem.X, problem.y, part, penalty, intercept=False, tol=1e-10, max_time=60).x, 0.0

    return Contest(ours, peers or rivals(problem), plain.objective, None, accuracy, penalty.convex, _CAP, reference)


def _for_peers(problem: Problem, penalty: Any) -> Problem:
    if problem.prox == "slope":
        return replace(problem, parameters={"weights": penalty.bind((problem.X.shape[1], 1)).sequence})
    return problem


def _file(seed: int, kind: Kind) -> tuple[Path, float]:
    problem = _problem(seed, kind, pf.plugin("logistic", "loss"), "l1")
    dump_svmlight_file(problem.X, problem.y, str(file := Path(_folder.name, f"{kind}.txt")), zero_based=False)
    return file, problem.alpha


def _command(seed: int, kind: Kind) -> Contest:
    """A whole process, against one that reads the file with scikit-learn and fits it with liblinear."""
    file, alpha = _file(seed, kind)
    code = (
        "import sys; from sklearn import datasets, linear_model; X, y = datasets.load_svmlight_file(sys.argv[1]);"
        "X.indices, X.indptr = X.indices.astype('int32'), X.indptr.astype('int32');"
        f"linear_model.LogisticRegression(alpha=len(y) * {alpha}, l1_ratio=1, solver='liblinear').fit(X, y)"
    )
    ours = process("proxframe", PROXFRAME, "solve", file, "--loss", "logistic", "--prox", f"l1:{alpha}")
    ours.fit(None)  # fills the cache
    return Contest(ours, [python("scikit-learn", code, file)])


def _first_fit(seed: int, **parts: str) -> Contest:
    """A whole process with an empty cache, against skglm's on the same file. The fit need not converge."""
    file, alpha = _file(seed, Kind("small", "sparse", "float64"))
    options = {"loss": "logistic", "prox": f"l1:{alpha}", "max-iter": 200} | parts
    command = PROXFRAME, "solve", file, *(f"--{name}={value}" for name, value in options.items())
    return Contest(
        process("proxframe", *command, cold=True, statuses=(0, 1)),
        [skglm_process(file, alpha)],
        shares_peers="first fit",
    )


def cases(seed: int) -> Iterator[Race]:
    kinds = [Kind(*one) for one in itertools.product(("small", "large"), ("dense", "sparse"), ("float64", "float32"))]
    shuffled = itertools.cycle([kinds[i] for i in np.random.default_rng(seed).permutation(len(kinds))])

    def race(name: str, loss: str, prox: str | None, way: str = "solve", **parts: str) -> Race:
        kind = next(shuffled)
        kind = kind._replace(storage="dense") if pf.plugin(loss, "loss").target == "none" else kind
        return Race(f"{name}, {kind}", functools.partial(_contest, seed, kind, way, loss, prox, **parts))

    def names(kind: str) -> list[str]:
        return [entry.plugin.name for entry in catalogue().entries(kind)]

    for name in names("method"):
        yield race(
            f"method {name}", "hinge" if name in ("subgradient", "primal-dual") else "logistic", None, method=name
        )
    for name in names("loss"):
        yield race(f"loss {name}", name, None)
    for name in names("prox"):
        yield race(f"prox {name}", "multitask" if name in _OF_MATRICES else "squared", name)
    for role in ("step", "momentum", "restart", "mirror"):
        for name in names(role):
            yield race(f"{role} {name}", "logistic", None, **{role: name})
    for loss, prox in itertools.product(("squared", "logistic", "multinomial"), ("l1", "l2")):
        yield race(f"estimator {loss} {prox}", loss, prox, "estimator")
    for kind in kinds[::2]:
        yield Race(f"command, {kind}", functools.partial(_command, seed, kind))
    for name in ("auto", *names("method")):
        smooth = {"prox": "l2:0.01"} if name in ("lbfgs", "sdca") else {}
        yield Race(f"first fit, method {name}", functools.partial(_first_fit, seed, method=name, **smooth), 1)
    for option in ("loss=probit", "loss=multinomial", "loss=hinge", "prox=slope:0.001", "prox=group-lasso:0.001"):
        yield Race(f"first fit, {option}", functools.partial(_first_fit, seed, **dict([option.split("=")])), 1)
