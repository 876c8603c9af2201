"""Repeat Shi and Wang's three experiments on FISTA-Prox-SVRG-Polyak, and judge each of their claims.

It prints the tables of docs/shi-wang.md and writes that page's figures. It needs matplotlib, and a folder that holds
ijcnn1.bz2, ijcnn1.t.bz2, w8a.bz2 and w8a.t.bz2.
"""

import argparse
import itertools
import math
import os
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

import proxframe as pf

DATA, BATCHES, FIRST_STEPS = ("ijcnn1", "w8a"), (50, 100), (0.1, 1.0, 10.0)
PROBLEM = {"loss": "logistic", "prox": "l1:1e-5", "ridge": 1e-4, "intercept": False}
INNER, EPOCHS, LAST = 100, 30, 10
FIXED_GRID = [2.0**power for power in range(-6, 6)]
SOLVED, NEAR = 1e-12, 3  # errors below the first count as equal; steps within the second factor are near

# The method's extra parameters, and the step.
RULES = {
    "fixed": ("", "fixed:{first}"),
    "BB": ("", "bb:length={first},variant=long,guard=false"),
    "BB, guarded": ("", "bb:length={first},variant=long"),
    "Polyak as published": (",share=1", "polyak:length={first},optimum={optimum},guard=false"),
    "Polyak times 2/m": ("", "polyak:length={first},optimum={optimum},guard=false"),
    "Polyak, guarded": ("", "polyak:length={first}"),
}
RIVALS = {"Polyak as published": "BB", "Polyak times 2/m": "BB", "Polyak, guarded": "BB, guarded"}
COLOURS = {rule: f"C{k}" for k, rule in zip((7, 1, 4, 3, 2, 0), RULES, strict=True)}


class Curves(NamedTuple):
    """Seeds by epochs. The epochs after a run has diverged hold NaN, or an infinite error."""

    errors: np.ndarray  # F - F*
    accuracies: np.ndarray
    steps: np.ndarray
    passes: np.ndarray

    @property
    def slowness(self) -> float:
        """The median over seeds of the area under the logarithm of the error."""
        return float(np.median(np.log10(np.clip(self.errors, SOLVED, 1e10)).mean(axis=1)))

    @property
    def accuracy(self) -> tuple[float, float]:
        """The medians over seeds of its mean and its deviation, in the last epochs."""
        last = self.accuracies[:, -LAST:]
        return float(np.median(last.mean(axis=1))), float(np.median(last.std(axis=1)))

    @property
    def settled_step(self) -> float:
        """The median step in the later half of the epochs before rounding takes over."""
        working = [steps[errors > 100 * SOLVED] for steps, errors in zip(self.steps, self.errors, strict=True)]
        return float(np.nanmedian(np.concatenate([steps[steps.size // 2 :] for steps in working])))


Setting = tuple[str, int]  # the data and the batch
Runs = dict[tuple[str, int, str, float], Curves]  # by setting, rule and first step


def run_rule(train: pf.Dataset, test: pf.Dataset | None, optimum: float, choice: tuple, seeds: int) -> Curves:
    batch, rule, first = choice
    extra, step = RULES[rule]
    curves = np.full((4, seeds, EPOCHS), math.nan)
    for seed in range(seeds):

        def record(state, seed=seed):
            accuracy = np.mean((test.X @ state.x > 0) == (test.y > 0)) if test else math.nan
            curves[:, seed, state.iteration - 1] = state.objective - optimum, accuracy, state.step, state.passes

        parts = {
            "method": f"svrg:batch={batch},inner={INNER},sampling=uniform{extra}",
            "step": step.format(first=first, optimum=optimum),
            "momentum": "nesterov",
        }
        with warnings.catch_warnings(action="ignore", category=pf.ProxframeWarning):
            pf.solve(train.X, train.y, **PROBLEM, **parts, seed=seed, tol=0, max_iter=EPOCHS, callback=record)
    curves[0, np.isnan(curves[0])] = math.inf
    return Curves(*curves)


def experiment(folder: Path, seeds: int) -> tuple[Runs, dict[Setting, float]]:
    """Every run, and the best fixed step of each setting."""
    runs, best = {}, {}
    for name in DATA:
        train = pf.read_data(folder / f"{name}.bz2")
        test = pf.read_data(folder / f"{name}.t.bz2", n_features=train.X.shape[1])
        optimum = pf.solve(train.X, train.y, **PROBLEM, tol=1e-13).objective
        print(f"{name}: F* = {optimum:.10f}")
        for choice in itertools.product(BATCHES, RULES, FIRST_STEPS):
            runs[name, *choice] = run_rule(train, test, optimum, choice, seeds)
        for batch in BATCHES:
            tried = {step: run_rule(train, None, optimum, (batch, "fixed", step), seeds) for step in FIXED_GRID}
            best[name, batch] = min(tried, key=lambda step: tried[step].slowness)
    return runs, best


def print_table(header: list, rows: list[list]) -> None:
    print("", *("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows]), sep="\n")


def report(runs: Runs, best: dict[Setting, float]) -> None:
    def faster(setting, rule, first):
        return runs[*setting, rule, first].slowness < runs[*setting, RIVALS[rule], first].slowness

    def higher_and_steadier(setting, rule, first):
        (mean, spread), (fixed_mean, fixed_spread) = (runs[*setting, one, first].accuracy for one in (rule, "fixed"))
        return mean > fixed_mean and spread <= fixed_spread

    def settles(setting, rule, first):
        return 1 / NEAR <= runs[*setting, rule, first].settled_step / best[setting] <= NEAR

    def tally(claim, rule):
        wins = [sum(claim((name, b), rule, first) for b in BATCHES for first in FIRST_STEPS) for name in DATA]
        verdict = "held" if sum(wins) == len(best) * len(FIRST_STEPS) else "failed"
        return f"{verdict}: " + ", ".join(f"{name} {count} of 6" for name, count in zip(DATA, wins, strict=True))

    claims = {"1. faster than BB": faster, "2. better than fixed": higher_and_steadier, "3. settles": settles}
    print_table(["rule", *claims], [[rule, *(tally(claim, rule) for claim in claims.values())] for rule in RIVALS])
    header = ["rule", *(f"{name}, b = {batch}" for name, batch in best)]
    for rules, show in (
        (RULES, lambda curves: f"{max(np.median(curves.errors[:, -1]), 1e-15):.0e}"),
        (RULES, lambda curves: f"{np.nanmedian(curves.passes[:, -1]):.0f}"),
        (["fixed", *RIVALS], lambda curves: f"{100 * curves.accuracy[0]:.2f} ± {100 * curves.accuracy[1]:.2f}"),
        (RIVALS, lambda curves: f"{curves.settled_step:.2g}"),
    ):
        cells = [[" / ".join(show(runs[*one, rule, first]) for first in FIRST_STEPS) for one in best] for rule in rules]
        print_table(header, [[rule, *row] for rule, row in zip(rules, cells, strict=True)])
    print("| best fixed step | " + " | ".join(f"{step:g}" for step in best.values()) + " |")


def draw(runs: Runs, best: dict[Setting, float], folder: Path) -> None:
    """Medians over the seeds. Colour tells the rule, and dashes the first step."""
    figures = {
        "errors": ("F - F*", list(RULES)[1:], {"yscale": "log", "ylim": (1e-15, 1e4)}),
        "accuracies": ("test accuracy", ["fixed", *RIVALS], {}),
        "steps": ("step length", list(RIVALS), {"yscale": "log", "ylim": (1e-3, 1e6)}),
    }
    for field, (label, rules, scale) in figures.items():
        page = Figure(figsize=(11, 3.4), dpi=80, layout="constrained")
        for axes, setting in zip(page.subplots(1, len(best), sharey=bool(scale)), best, strict=True):
            for rule, (first, dashes) in itertools.product(rules, zip(FIRST_STEPS, (":", "-", "--"), strict=True)):
                values = np.median(np.maximum(getattr(runs[*setting, rule, first], field), 1e-15), axis=0)
                style = {"color": COLOURS[rule], "linestyle": dashes, "linewidth": 1}
                axes.plot(range(1, EPOCHS + 1), values, label=rule if dashes == "-" else None, **style)
            if field == "steps":
                axes.axhline(best[setting], color="black", linewidth=1, label="best fixed step")
            elif field == "accuracies":
                reached = runs[*setting, "Polyak, guarded", 1.0].accuracy[0]
                axes.set_ylim(reached - 0.05, reached + 0.005)
            axes.set(title="{}, b = {}".format(*setting), xlabel="epoch", **scale)
        page.axes[0].set_ylabel(label)
        page.legend(*page.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
        page.savefig(folder / f"shi-wang-{field}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("PROXFRAME_DATA", "."), help="the folder of data")
    parser.add_argument("--figures", type=Path, default=Path(__file__).parents[1] / "docs" / "figures")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    try:
        runs, best = experiment(options.data, max(1, options.seeds))
    except pf.ProxframeError as error:
        parser.error(str(error))
    report(runs, best)
    options.figures.mkdir(parents=True, exist_ok=True)
    draw(runs, best, options.figures)


if __name__ == "__main__":
    main()
