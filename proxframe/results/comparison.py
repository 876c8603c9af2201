"""What `compare` returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from proxframe import text
from proxframe.results.result import Result


@dataclass(frozen=True, eq=False)
class Entry:
    """One run of a comparison."""

    label: str
    choices: dict[str, Any]  # the keywords that differ between runs, as specs
    result: Result
    suboptimality: NDArray  # (F - F*) / |F*| after each iteration
    error: float  # the same, of the result
    reached: dict[str, float]  # the iteration, passes and seconds at which it was first accurate; empty if never
    test: dict[str, NDArray]  # held-out scores by name, at each `iteration`; empty without test data

    @property
    def test_score(self) -> str | None:
        """The name of the main held-out score."""
        return next((name for name in ("accuracy", "rmse", "concordance", "loss") if name in self.test), None)

    def row(self) -> dict[str, Any]:
        result = self.result
        return {
            "label": self.label,
            **self.choices,
            **{f"{name}_to_accuracy": self.reached.get(name, math.nan) for name in ("seconds", "passes")},
            "suboptimality": self.error,
            **{name: getattr(result, name) for name in ("objective", "iterations", "seconds", "status")},
            **{f"test_{name}": float(scores[-1]) for name, scores in self.test.items() if name != "iteration"},
        }


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Sequence[Entry]):
    """The runs, best first: by their time to `accuracy`, and those that never got there by how close they came."""

    runs: list[Entry]
    optimum: float
    optimum_source: str  # in words
    accuracy: float
    budget: str  # in words
    skipped: dict[str, str]  # the label of each combination whose parts do not fit, and why
    interrupted: bool = False

    def __len__(self) -> int:
        return len(self.runs)

    def __getitem__(self, index: Any) -> Any:
        return self.runs[index]

    @property
    def best(self) -> Entry:
        return self.runs[0]

    @property
    def results(self) -> list[Result]:
        return [run.result for run in self.runs]

    def columns(self) -> dict[str, list[Any]]:
        """The ranking as named columns, which a data frame accepts."""
        rows = [{"rank": rank, **run.row()} for rank, run in enumerate(self.runs, 1)]
        return {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}

    def as_dict(self) -> dict[str, Any]:
        runs = [
            {"rank": rank, **run.row(), "converged": run.result.converged, "parts": run.result.parts}
            | {"history": run.result.history | {"suboptimality": run.suboptimality}, "test": run.test or None}
            for rank, run in enumerate(self.runs, 1)
        ]
        names = ("optimum", "optimum_source", "accuracy", "budget", "skipped", "interrupted")
        return {name: getattr(self, name) for name in names} | {"runs": runs}

    def table(self) -> str:
        score, goal = self.best.test_score, f"{self.accuracy:g}"
        header = ["rank", "run", f"time to {goal}", f"passes to {goal}", "suboptimality", "iterations", "status"]
        rows = [
            [
                rank,
                run.label,
                text.duration(run.reached["seconds"]) if run.reached else "-",
                f"{run.reached['passes']:,.0f}" if run.reached else "-",
                f"{run.error:.1e}",
                run.result.iterations,
                run.result.status,
                *([float(run.test[score][-1]) if run.test else math.nan] if score else []),
            ]
            for rank, run in enumerate(self.runs, 1)
        ]
        facts = [("optimum", f"{self.optimum:.10g} ({self.optimum_source})"), ("budget", self.budget)]
        facts += [("skipped", f"{label}: {reason}") for label, reason in self.skipped.items()]
        facts += [("stopped", "it was interrupted, so later runs are missing")] * self.interrupted
        return text.table(rows, header + [f"test {score}"] * bool(score)) + "\n\n" + text.table(facts)

    def plot(self, path: Any) -> None:
        """Draw suboptimality against passes and time, the step length and any test score: .png, .svg or .pdf."""
        from proxframe.plots.comparison import plot_comparison

        plot_comparison(self, path)

    def __repr__(self) -> str:
        return self.table()
