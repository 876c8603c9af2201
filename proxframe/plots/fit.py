"""The figure of one fit: how it converged, and its coefficients."""

from typing import TYPE_CHECKING, Any

import numpy as np

from proxframe.plots import figure, literal

if TYPE_CHECKING:
    from proxframe.results.model import Model
    from proxframe.results.result import Result

_BARS = 20
_BAR_OUTPUTS = 4  # with more outputs than this, a heat map reads better than bars


def plot_fit(result: Result, path: Any) -> None:
    parts = ", ".join(result.parts[role] for role in ("loss", "prox", "method") if role in result.parts)
    with figure(path, 2, f"{parts}: {result.status}", height=4.8) as (left, right):
        draw_convergence(left, result)
        draw_coefficients(right, result)


def draw_convergence(axes: Any, result: Result) -> None:
    history = result.history
    iterations, objectives, certificates = history["iteration"], history["objective"], history["certificate"]
    best = min(objectives[np.isfinite(objectives)].min(initial=np.inf), result.objective)
    with np.errstate(all="ignore"):
        excess = (objectives - best) / (abs(best) or 1.0)
    taken = certificates != np.append(np.inf, certificates[:-1])  # it is carried along between checks
    kind = result.certificate_name
    for name, values, fresh in (("objective above the best", excess, True), (kind, certificates, taken)):
        shown = fresh & (values > 0) & (values < 1e100)
        if shown.any():
            axes.semilogy(iterations[shown], values[shown], label=name, marker="." if shown.sum() < 60 else None)
    if axes.lines:
        axes.legend()
        axes.set_xlim(0, 1.03 * iterations[-1])
        axes.xaxis.get_major_locator().set_params(integer=True)
    else:
        _remark(axes, f"nothing to draw after {result.iterations:,} iterations")
    axes.set(title="Convergence", xlabel="iteration", ylabel="relative to the objective")


def coefficient_unit(model: Model) -> str:
    return "coefficient" if model.deviations is None else "standardized coefficient"


def draw_coefficients(axes: Any, model: Model) -> None:
    columns, first = model.coefficients(_BARS), int(np.any(model.intercept))
    names = [literal(name, 28) for name in columns.pop("feature")[first:]]
    values, outputs = np.array(list(columns.values()))[:, first:], [literal(name, 12) for name in columns]
    if model.deviations is not None:  # as they are ranked
        values = values * model.deviations[model.ranking(_BARS)]
    unit, largest = coefficient_unit(model), f"; the {len(names)} largest" if model.n_active > len(names) else ""
    axes.set_title(f"Coefficients: {model.n_active:,} of {len(model.x):,} features in use{largest}", wrap=True)
    if not (names and np.isfinite(values).all()):
        _remark(axes, "the coefficients are not finite" if names else "every coefficient is zero")
        return
    rows, count = np.arange(len(names)), len(outputs)
    axes.grid(False, axis="y")
    if count > _BAR_OUTPUTS:
        reach, stride = np.abs(values).max(), -(-count // 15)
        image = axes.imshow(values.T, cmap="RdBu", vmin=-reach, vmax=reach, aspect="auto", interpolation="nearest")
        axes.figure.colorbar(image, ax=axes, label=unit)
        axes.set_xticks(range(0, count, stride), outputs[::stride], rotation=90, fontsize="small")
        axes.set_xlabel("output" if model.classes is None else "class")
        axes.grid(False)
    else:
        for k, (output, lengths) in enumerate(zip(outputs, values, strict=True)):
            axes.barh(rows + 0.8 * ((k + 0.5) / count - 0.5), lengths, 0.8 / count, label=output)
        axes.use_sticky_edges = False
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set(xlabel=unit, ylim=(max(len(names), 6) - 0.4, -0.6))
        if count > 1:
            axes.legend(title=None if model.classes is None else "class")
    axes.set_yticks(rows, names, fontsize="small")
    axes.set_ylabel("" if model.feature_names else "feature")


def _remark(axes: Any, text: str) -> None:
    axes.text(0.5, 0.5, text, ha="center", transform=axes.transAxes)
    axes.set(xticks=[], yticks=[])
