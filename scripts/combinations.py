"""Run every step x momentum x restart of the gradient method on one problem. Fail if a valid one misses.

    python scripts/combinations.py DATA [STEP ...]

DATA is a LIBSVM file with two classes, such as heart_scale.
"""

import itertools
import sys
import warnings

import proxframe as pf
from proxframe.registry import catalogue


def names(kind: str) -> list[str]:
    return [entry.plugin.name for entry in catalogue().entries(kind)]


def main(path: str, *steps: str) -> int:
    X, y = pf.read_data(path)
    warnings.simplefilter("ignore", pf.ConvergenceWarning)
    optima = {prox: pf.solve(X, y, "logistic", prox, tol=1e-10).objective for prox in ("l1:0.01", "l2:0.01")}
    converged = refused = missed = 0
    for step, momentum, restart in itertools.product(steps or names("step"), names("momentum"), names("restart")):
        prox = "l2:0.01" if pf.plugin(step, "step").needs_slope else "l1:0.01"
        try:
            result = pf.solve(X, y, "logistic", prox, step=step, momentum=momentum, restart=restart)
        except pf.SpecError:
            refused += 1
            continue
        error = result.objective / optima[prox] - 1
        reached = result.converged and error <= 1e-6
        converged, missed = converged + reached, missed + (not reached)
        print(f"{step:18} {momentum:11} {restart:9} {result.status:10} {result.iterations:6} {error:9.1e}", flush=True)
    print(f"{converged} converged, {refused} refused, {missed} missed")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
