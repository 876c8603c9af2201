"""`proxframe cv`: choose alpha by cross-validation."""

import re
from typing import Any

import click

from proxframe.cli import options
from proxframe.cli.console import print_json, progress
from proxframe.cli.grid_options import grid_options, settle_grid, shown_option, table_option
from proxframe.cli.values import ColumnOrFile, Count, TableFile


def _folds(ctx: click.Context, param: click.Parameter, value: str) -> Any:
    if re.fullmatch(r"[-+0-9.]+(e[0-9]+)?", value):
        return click.IntRange(2)(Count()(value, param, ctx), param, ctx)
    if not (value := ColumnOrFile().convert(value, param, ctx)).startswith("@"):
        return value
    from proxframe.io.read import read_array

    labels = read_array(value[1:])
    if labels.ndim != 1:
        raise click.BadParameter("the file must hold one number for each row")
    return labels


@click.command("cv", short_help="Choose the strength of the penalty by cross-validation.")
@options.data_argument
@options.problem_options(prox="l1")
@click.option(
    "--folds",
    default="5",
    show_default=True,
    metavar="N",
    callback=_folds,
    help="How many folds, or each row's fold: a column, or @FILE.",
)
@click.option(
    "--scoring",
    type=click.Choice(["loss", "error", "mse", "mae"]),
    default="loss",
    show_default=True,
    help="The mean loss, the share misclassified, or the mean squared or absolute error.",
)
@click.option(
    "--refit",
    type=click.Choice(["best", "1se"]),
    default="best",
    show_default=True,
    help="Fit all rows at the best alpha, or at the largest within one standard error of it.",
)
@grid_options
@options.method_options()
@options.run_options
@options.data_options
@options.test_option
@options.save_option
@table_option
@click.option("--coefficients", type=TableFile(), help="Write the refit's coefficients: .csv, .tsv or .json.")
@options.plot_option
@shown_option
@options.top_option
@options.json_option
@options.quiet_option
def command(data: str | None, reading: dict[str, Any], test: str | None, quiet: bool, **keywords: Any) -> None:
    """Score a path of alphas on held-out folds of DATA, and fit all its rows at the chosen alpha.

    DATA and each SPEC are as for `proxframe solve`; an alpha in --prox is ignored. Folds are shuffled by --seed, and
    stratified for classes. --save and --test apply to the refit. Ctrl-C keeps the folds that are done.

    The exit status is 0 if every fit converged, 1 if not, and 2 for bad usage or input.
    """
    from proxframe.api.cross_validate import cross_validate
    from proxframe.api.held_out import check_scoring
    from proxframe.cli.loading import load_data, load_held_out
    from proxframe.cli.reporting import data_lines
    from proxframe.io.inputs import take_column

    outputs = {name: keywords.pop(name) for name in ("save", "table", "coefficients", "plot")}
    show, top, as_json = (keywords.pop(name) for name in ("show", "top", "as_json"))
    settle_grid(keywords)
    check_scoring(keywords["scoring"], keywords["loss"])
    with progress(quiet) as report:
        training = load_data(data, reading, keywords["loss"], keywords["seed"])
        if isinstance(keywords["folds"], str):
            training, keywords["folds"] = take_column(training, keywords["folds"])
        held_out = load_held_out(test, reading, training, keywords["loss"]) if test else None
        if training.kept is not None and getattr(keywords["folds"], "shape", None) == training.kept.shape:
            keywords["folds"] = keywords["folds"][training.kept]
        found = cross_validate(training, progress=report, **keywords)
    scores = None
    try:  # a full disk or a bad test label must not cost the user the result
        _write(found, **outputs)
        scores = found.result.evaluate(held_out) if held_out else None
    finally:
        if as_json:
            print_json(found.as_dict() | {"data": data, "rows": training.X.shape[0], "test": scores})
        else:
            click.echo(found.summary(show, top, data_lines(data, training, scores)))
    click.get_current_context().exit(0 if found.converged else 1)


def _write(found: Any, save: str | None, table: str | None, coefficients: str | None, plot: str | None) -> None:
    from proxframe.io.output import write_table

    if save:
        found.result.save(save)
    if table:
        write_table(table, found.table())
    if coefficients:
        write_table(coefficients, found.result.coefficients())
    if plot:
        found.plot(plot)
