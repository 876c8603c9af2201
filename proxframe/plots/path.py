"""The figure of a path: the coefficients, and how many are in use, against alpha."""

from typing import Any

import numpy as np

from proxframe.arrays import Table, Vector
from proxframe.plots import figure, literal
from proxframe.plots.fit import coefficient_unit

_NAMED, _DRAWN = 10, 300


def plot_path(path: Any, file: Any) -> None:
    order = np.argsort(-path.alphas, kind="stable")
    alphas, parts = path.alphas[order], path.parts
    with figure(file, 2, f"{parts['loss']}, {parts['prox']}: {alphas.size:,} alphas", height=4.8) as (left, right):
        names, curves, used = _largest(path)
        marker = "." if alphas.size < 15 else None
        if len(curves) > _NAMED:
            left.plot(alphas, curves[_NAMED:, order].T, color="0.8", linewidth=0.6)
        for name, curve in zip(names, curves, strict=False):
            left.plot(alphas, curve[order], label=literal(name, 24), marker=marker)
        if names:
            left.legend(title="feature", title_fontsize="small", fontsize="x-small", framealpha=0.7)
        title = f"Coefficients: the {_DRAWN} largest of {used:,}" if used > _DRAWN else "Coefficients"
        left.set(title=title, ylabel=coefficient_unit(path[0]))
        right.plot(alphas, path.n_active[order], drawstyle="steps-mid", marker=marker)
        if (failed := np.array(path.statuses) != "converged").any():
            right.plot(path.alphas[failed], path.n_active[failed], "x", color="C3", label="not converged")
            right.legend()
        right.set(title="Features in use", ylabel="features", ylim=(0, 1.05 * max(path.n_active.max(), 1)))
        right.yaxis.get_major_locator().set_params(integer=True)
        for axes in (left, right):
            alpha_axis(axes, alphas)


def alpha_axis(axes: Any, alphas: Vector) -> None:
    """Logarithmic, and falling to the right as the fits do. An alpha of 0 has a place too."""
    if alphas.all():
        axes.set_xscale("log")
        axes.tick_params(axis="x", which="minor", labelrotation=45)  # over a short range they are labelled, and close
    elif alphas.any():
        axes.set_xscale("symlog", linthresh=alphas[alphas > 0].min())
    axes.set_xlabel("alpha")
    axes.invert_xaxis()


def _largest(path: Any) -> tuple[list[str], Table, int]:
    """The first names and the curves of the coefficients that are largest over the path, and how many are ever used."""
    rows, first = list(path.sparse_rows()), path[0]
    if first.deviations is not None:
        deviations = first.deviations.repeat(first.x.size // len(first.x))
        rows = [(places, values * deviations[places]) for places, values in rows]
    sizes = np.zeros(first.x.size)
    for places, values in rows:
        sizes[places] += np.nan_to_num(np.abs(values), posinf=0.0)
    used = int(np.count_nonzero(sizes))
    drawn = np.argsort(-sizes, kind="stable")[: min(used, _DRAWN)]
    ranks, curves = np.full(sizes.size, drawn.size), np.zeros((drawn.size + 1, len(rows)))
    ranks[drawn] = np.arange(drawn.size)
    for column, (places, values) in enumerate(rows):
        curves[ranks[places], column] = values
    features, outputs = path.name_places(drawn[:_NAMED])
    names = (
        features if first.x.ndim == 1 else [f"{one} ({other})" for one, other in zip(features, outputs, strict=True)]
    )
    return names, curves[:-1], used
