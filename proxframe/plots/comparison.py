"""The figure of a comparison."""

from typing import TYPE_CHECKING, Any

import numpy as np

from proxframe.plots import figure, literal

if TYPE_CHECKING:
    from proxframe.results.comparison import Comparison, Entry

_DASHES = ("-", "--", ":")
_COLOURS = 10
_FLOOR = 1e-16  # an exact answer has no place on a logarithmic axis
_WIDE = 30  # runs whose lengths differ by more than this factor share a logarithmic axis


def plot_comparison(comparison: Comparison, path: Any) -> None:
    """The legend is in order of rank. Past 30 runs, only the best are drawn."""
    runs, score = comparison.runs[: _COLOURS * len(_DASHES)], comparison.best.test_score
    parts = comparison.best.result.parts
    title = f"{parts['loss']}, {parts['prox']}: optimum {comparison.optimum:.10g}"
    if len(runs) < len(comparison):
        title += f"; the best {len(runs)} of {len(comparison)} runs"
    labels = [literal(run.label, 100) for run in runs]
    across = max(1, min(len(runs), 180 // (max(map(len, labels)) + 12)))
    with figure(path, 3 + bool(score), title, height=4.2 + 0.2 * -(-len(runs) // across)) as panels:
        for rank, (run, label) in enumerate(zip(runs, labels, strict=True)):
            style = {"color": f"C{rank % _COLOURS}", "linestyle": _DASHES[rank // _COLOURS], "label": label}
            _draw_run(panels, run, score, style | {"marker": "." if run.result.iterations < 40 else None})
        error = {"ylabel": "(F - F*) / |F*|", "yscale": "log"}
        panels[0].set(title="Suboptimality against passes", xlabel="passes over the data", **error)
        panels[1].set(title="Suboptimality against time", xlabel="milliseconds", **error)
        panels[2].set(title="Step length", xlabel="passes over the data")
        if any(np.any(run.result.history["step"] > 0) for run in runs):
            panels[2].set_yscale("log")
        if score:
            panels[3].set(title=f"Test {score}", xlabel="passes over the data")
        for axes in panels[:2]:
            axes.axhline(comparison.accuracy, color="grey", linewidth=0.8)
        for axes in panels:
            ends = [line.get_xdata()[-1] for line in axes.lines[: len(runs)] if len(line.get_xdata())]
            if ends and max(ends) > _WIDE * min(ends) > 0:
                axes.set_xscale("log")
        panels[0].figure.legend(handles=panels[0].lines[: len(runs)], loc="outside lower center", ncols=across)


def _draw_run(panels: list[Any], run: Entry, score: str | None, style: dict[str, Any]) -> None:
    history = run.result.history
    errors = np.where(run.suboptimality < 1e10, np.maximum(run.suboptimality, _FLOOR), np.nan)
    steps = np.where((history["step"] > 0) & (history["step"] < 1e100), history["step"], np.nan)
    panels[0].plot(history["passes"], errors, **style)
    panels[1].plot(1e3 * history["seconds"], errors, **style)
    panels[2].plot(history["passes"], steps, **style, linewidth=1 if steps.size < 200 else 0.4)
    if score and run.test:
        passes = np.append(0.0, history["passes"])[run.test["iteration"]]
        panels[3].plot(passes, np.where(run.test[score] < 1e100, run.test[score], np.nan), **style)
