"""Put `converged` to the test on seeded random problems, against an independent solver. Exits with 1 on a fault.

A fault is a success that is further from the optimum than `tol`, a gap that is smaller than the true error, or
`auto` failing on a problem that has an optimum.
"""

import argparse
import collections
import sys

from soundness.trial import trials


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--problems", type=int, default=2000)
    parser.add_argument("--methods", nargs="*", help="only these (default: auto and two others for each problem)")
    options = parser.parse_args()
    tally: dict[str, collections.Counter] = collections.defaultdict(collections.Counter)
    for seed in range(options.first, options.first + options.problems):
        for trial in trials(seed, options.methods):
            counts = tally[trial.method]
            counts.update(["fits", trial.status] + ["faults"] * bool(trial.fault))
            counts["beat the reference"] += trial.ahead
            if trial.fault:
                print(trial, flush=True)
    for method, counts in sorted(tally.items()):
        print(f"{method:28}", ", ".join(f"{count} {name}" for name, count in counts.items()))
    return int(any(counts["faults"] for counts in tally.values()))


if __name__ == "__main__":
    sys.exit(main())
