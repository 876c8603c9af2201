"""`proxframe solve`: fit one model."""

import math
from typing import Any

import click

from proxframe.cli import options
from proxframe.cli.cluster import cluster_options
from proxframe.cli.console import print_json, progress, remark
from proxframe.cli.values import TableFile


@click.command("solve", short_help="Fit a linear model to a file.")
@options.data_argument
@options.problem_options()
@options.method_options()
@options.run_options
@options.start_option
@options.data_options
@cluster_options
@options.test_option
@options.save_option
@click.option("--coefficients", type=TableFile(), help="Write every coefficient: .csv, .tsv or .json.")
@click.option("--history", type=TableFile(), help="Write a row for each iteration: .csv, .tsv or .json.")
@options.plot_option
@options.top_option
@options.json_option
@options.quiet_option
def command(
    data: str | None,
    reading: dict[str, Any],
    test: str | None,
    top: int,
    as_json: bool,
    quiet: bool,
    **keywords: Any,
) -> None:
    """Minimise the mean loss of a linear model on DATA, plus a penalty.

    DATA is LIBSVM text, a table, Parquet, .npy or .npz, compressed or not, or - for standard input. Without it,
    a problem is generated. A SPEC is name, name:value or name:key=value,key=value; `proxframe plugins` lists them.

    The exit status is 0 if the fit converged, 1 if it did not, and 2 for bad usage or input.
    """
    from proxframe.api.solve import solve
    from proxframe.cli.loading import load_data, load_held_out, load_start, settle_parts
    from proxframe.cli.reporting import data_lines

    outputs = {name: keywords.pop(name) for name in ("save", "coefficients", "history", "plot")}
    settle_parts(keywords)
    keywords["x0"] = load_start(keywords["x0"])
    with progress(quiet) as show:
        training = load_data(data, reading, keywords["loss"], keywords["seed"])
        held_out = load_held_out(test, reading, training, keywords["loss"]) if test else None
        result = solve(training, progress=show, **keywords)
    about = {"data": data, "rows": training.X.shape[0], "test": None, "largest_alpha": None}
    try:  # a full disk or a bad test label must not cost the user the result
        _write(result, **outputs)
        about["test"] = result.evaluate(held_out) if held_out else None
        if result.converged and not result.x.any():
            about["largest_alpha"] = _explain_zeros(training, keywords)
    finally:
        if as_json:
            print_json(result.as_dict() | about)
        else:
            click.echo(result.summary(top, data_lines(data, training, about["test"])))
    click.get_current_context().exit(0 if result.converged else 1)


def _write(result: Any, save: str | None, coefficients: str | None, history: str | None, plot: str | None) -> None:
    from proxframe.io.output import write_table

    if save:
        result.save(save)
    if coefficients:
        write_table(coefficients, result.coefficients())
    if history:
        write_table(history, result.history)
    if plot:
        from proxframe.plots.fit import plot_fit

        plot_fit(result, plot)


def _explain_zeros(data: Any, keywords: dict[str, Any]) -> float | None:
    """The alpha below which the penalty leaves some coefficient, if it has a strength and there is one."""
    from proxframe.api.path import largest_alpha

    alpha = None
    if "alpha" in keywords["prox"].parameters:
        names = "loss", "prox", "ridge", "intercept", "standardize", "threads"
        alpha = largest_alpha(data, **{name: keywords[name] for name in names})
    if alpha is not None and 0 < alpha < math.inf:
        remark(f"the penalty zeroes every coefficient; it stops doing so below alpha = {alpha:.6g}")
        return alpha
    remark("every coefficient is zero" + (", and would be under any alpha" if alpha == 0 else ""))
    return None
